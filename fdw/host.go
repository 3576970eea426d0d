package fdw

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgerrcode"
	"golang.org/x/sync/semaphore"

	"github.com/pgweave/pgweave/fdw/types"
)

// Cores is how many pieces of work are worth doing at once. The server raises GOMAXPROCS above it.
var Cores = runtime.GOMAXPROCS(0)

// Host is the memory and the disk that the process lends to work outside the engine.
type Host struct {
	// DataDir lasts across restarts. Use a Folder in it.
	DataDir string
	// SpillDir holds temporary files. Make them with TempFile and TempDir.
	SpillDir string
	// Memory is shared by all large buffers in Go, and Spill by the files in SpillDir.
	Memory, Spill *Budget
}

// TempPattern matches the names of temporary files and folders. Each start removes them.
const TempPattern = "pgweave-*"

// TempFile makes a file without a name, which goes when it is closed or the process ends.
func (h *Host) TempFile() (*os.File, error) {
	file, err := os.CreateTemp(h.SpillDir, TempPattern)
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// TempDir makes a folder, which its caller removes.
func (h *Host) TempDir() (string, error) { return os.MkdirTemp(h.SpillDir, TempPattern) }

// NewHost keeps all files in one folder that exists, with budgets of so many bytes.
func NewHost(dir string, memory, spill int64) *Host {
	return &Host{DataDir: dir, SpillDir: dir, Memory: NewBudget("--memory-limit", memory), Spill: NewBudget("--spill-limit", spill)}
}

// Folder makes a folder beneath DataDir, unless it exists.
func (h *Host) Folder(names ...string) (string, error) {
	dir := filepath.Join(h.DataDir, filepath.Join(names...))
	return dir, os.MkdirAll(dir, 0o700)
}

// Budget is a number of bytes that statements share. It is safe for concurrent use.
type Budget struct {
	flag  string
	limit int64
	used  atomic.Int64
	free  *semaphore.Weighted
}

// NewBudget makes a budget whose errors name the flag that raises it.
func NewBudget(flag string, limit int64) *Budget {
	return &Budget{flag: flag, limit: limit, free: semaphore.NewWeighted(limit)}
}

// Limit is the size of the whole budget. A buffer that is reserved for long should take a part of it, such as a quarter.
func (b *Budget) Limit() int64 { return b.limit }

// Used is the number of bytes that are reserved.
func (b *Budget) Used() int64 { return b.used.Load() }

// Reserve waits until the bytes are free. A caller that already holds some uses Take,
// since two such callers would wait for each other.
func (b *Budget) Reserve(ctx context.Context, bytes int64) error {
	if bytes > b.limit {
		return b.exceeded()
	}
	if b.free.Acquire(ctx, bytes) != nil {
		return context.Cause(ctx)
	}
	b.used.Add(bytes)
	return nil
}

// Take is Reserve without waiting: it fails with 53200 if the bytes are not free.
func (b *Budget) Take(bytes int64) error {
	if !b.free.TryAcquire(bytes) {
		return b.exceeded()
	}
	b.used.Add(bytes)
	return nil
}

// Release gives back bytes that were reserved or taken.
func (b *Budget) Release(bytes int64) {
	b.used.Add(-bytes)
	b.free.Release(bytes)
}

func (b *Budget) exceeded() error {
	return types.Errorf(pgerrcode.OutOfMemory, "the statement needs more than %s allows", b.flag).
		WithDetail("Work outside the engine shares %s, of which %s is in use.", humanize.IBytes(uint64(b.limit)), humanize.IBytes(uint64(b.Used())))
}
