package main

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/internal/engine"
	"github.com/pgweave/pgweave/internal/query"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/wire"
)

const (
	minMemoryLimit = 128 << 20
	// uncounted is the memory that neither Go nor the engine counts: code, and the stacks of threads.
	uncounted = 32 << 20
	// heavyQueryMemory is what the engine needs for one large sort or join, while it spills.
	heavyQueryMemory = 256 << 20
	// maxTimeout is the most that a setting in milliseconds holds.
	maxTimeout = math.MaxInt32 * time.Millisecond
)

// The shares of the limits, in percent. The engine's allocator takes more than the engine counts.
const (
	engineShare      = 60
	goShare          = 30
	bufferShare      = 15 // a part of goShare
	readAheadShare   = 5  // another
	engineSpillShare = 80
	diskShare        = 90 // of the free space, for --spill-limit
)

func share(bytes, percent int64) int64 { return bytes / 100 * percent }

type limits struct {
	wire                                          wire.Limits
	memory, spill, statementBytes                 int64
	copies                                        int64
	copiesText                                    string
	heavyQueries                                  int
	statement, idle, idleInTransaction, slowQuery time.Duration
	memoryText, spillText, messageText, sizeText  string
}

func (l *limits) addFlags(flags *flag.FlagSet) {
	defaults := wire.DefaultLimits
	flags.StringVar(&l.memoryText, "memory-limit", "", "`SIZE` for the whole process, such as 4GiB (default: the cgroup's or the machine's)")
	flags.StringVar(&l.spillText, "spill-limit", "", "`SIZE` of all temporary files (default: 90% of the free space at the start)")
	flags.StringVar(&l.copiesText, "copy-limit", "", "`SIZE` of all accelerated copies and materialized views (default: half of the disk)")
	flags.IntVar(&l.wire.Connections, "max-connections", defaults.Connections, "`NUMBER` of clients")
	flags.IntVar(&l.heavyQueries, "max-heavy-queries", 0, "`NUMBER` of heavy queries that run at once, or 0 to follow the cores and the memory")
	flags.StringVar(&l.messageText, "max-message-size", "64MiB", "`SIZE` of one message from a client")
	flags.StringVar(&l.sizeText, "max-statement-size", "16MiB", "`SIZE` of one string of SQL")
	flags.DurationVar(&l.wire.LoginTimeout, "login-timeout", defaults.LoginTimeout, "`TIME` that a client has to log in")
	flags.DurationVar(&l.wire.DrainTimeout, "drain-timeout", defaults.DrainTimeout, "`TIME` that statements and transactions have to finish after SIGTERM")
	flags.DurationVar(&l.statement, "statement-timeout", 0, "`TIME` that statement_timeout starts as; 0 for none")
	flags.DurationVar(&l.idle, "idle-timeout", 0, "`TIME` that idle_session_timeout starts as; 0 for none")
	flags.DurationVar(&l.idleInTransaction, "idle-in-transaction-timeout", 0, "`TIME` that idle_in_transaction_session_timeout starts as; 0 for none")
	flags.DurationVar(&l.slowQuery, "slow-query", 5*time.Second, "`TIME` from which a statement is logged; 0 for never")
}

// check reads the sizes, and refuses values that cannot work.
func (l *limits) check(flags *flag.FlagSet) (err error) {
	size := func(name, text string, least, most uint64) int64 {
		bytes, unreadable := humanize.ParseBytes(text)
		if text != "" && (unreadable != nil || bytes < least || bytes > most) {
			err = fmt.Errorf("--%s %q is not a size from %s to %s", name, text, humanize.IBytes(least), humanize.IBytes(most))
		}
		return int64(bytes)
	}
	l.memory = size("memory-limit", l.memoryText, minMemoryLimit, humanize.PiByte)
	l.spill = size("spill-limit", l.spillText, humanize.MiByte, humanize.PiByte)
	l.copies = size("copy-limit", l.copiesText, humanize.MiByte, humanize.PiByte)
	l.wire.MessageBytes = int(size("max-message-size", cmp.Or(l.messageText, "0"), 64*humanize.KiByte, humanize.GiByte))
	l.statementBytes = size("max-statement-size", cmp.Or(l.sizeText, "0"), humanize.KiByte, humanize.GiByte)
	flags.VisitAll(func(f *flag.Flag) {
		getter, ok := f.Value.(flag.Getter)
		if !ok {
			return
		}
		switch value := getter.Get().(type) {
		case time.Duration:
			if value != 0 && value < time.Millisecond || value > maxTimeout || value == 0 && f.Name == "login-timeout" {
				err = fmt.Errorf("--%s %s is not a time from 1ms to 24 days", f.Name, value)
			}
		case int:
			if value < 0 || value > math.MaxInt32 || value == 0 && f.DefValue != "0" {
				err = fmt.Errorf("--%s %d is not a positive number below 2147483648", f.Name, value)
			}
		}
	})
	return err
}

// settle finds the defaults that depend on the machine.
func (l *limits) settle(spillDir string) error {
	if l.memory == 0 {
		limit, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		if err != nil {
			return fmt.Errorf("cannot tell how much memory there is, so give --memory-limit: %w", err)
		}
		l.memory = max(int64(limit), minMemoryLimit)
	}
	if l.spill == 0 {
		var disk syscall.Statfs_t
		if err := syscall.Statfs(spillDir, &disk); err != nil {
			return fmt.Errorf("cannot tell how much space %s has, so give --spill-limit: %w", spillDir, err)
		}
		l.spill = max(share(int64(disk.Bavail*uint64(disk.Bsize)), diskShare), humanize.MiByte)
	}
	l.heavyQueries = cmp.Or(l.heavyQueries, min(max(2, fdw.Cores), max(1, int(l.engineMemory()/heavyQueryMemory))))
	return nil
}

func (l *limits) copyLimit(dir string) (int64, error) {
	if l.copies != 0 {
		return l.copies, nil
	}
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		return 0, fmt.Errorf("cannot tell how much space %s has, so give --copy-limit: %w", dir, err)
	}
	return int64(disk.Blocks * uint64(disk.Bsize) / 2), nil
}

func (l *limits) engineMemory() int64 { return share(l.memory-uncounted, engineShare) }

func (l *limits) engine(spillDir string, copies engine.StoreConfig) query.Config {
	return query.Config{
		SpillDir: spillDir, MemoryLimit: l.engineMemory(), SpillLimit: share(l.spill, engineSpillShare),
		ReadAhead: share(l.memory, readAheadShare), HeavyQueries: l.heavyQueries, Copies: copies,
	}
}

// ballast is never touched, so it takes no memory, but it counts as live heap. Without it
// the heap is so small that short statements spend a fifth of their time collecting it.
var ballast []byte //nolint:unused // it only has to be reachable

const maxBallast = 32 << 20

func (l *limits) limitGoHeap() {
	debug.SetMemoryLimit(share(l.memory, goShare))
	ballast = make([]byte, min(maxBallast, share(l.memory, goShare)/8))
}

// spareThreads lets a lookup run at once while scans keep every core busy. The kernel prefers a
// thread that has just woken, but Go would make it wait 10 ms or more at each step.
func spareThreads() { runtime.GOMAXPROCS(fdw.Cores + 2) }

// settings gives the values that each client starts with.
func (l *limits) settings() map[string]string {
	return map[string]string{
		settings.MaxConnections:    fmt.Sprint(l.wire.Connections),
		settings.StatementTimeout:  fmt.Sprint(l.statement.Milliseconds()),
		settings.IdleSession:       fmt.Sprint(l.idle.Milliseconds()),
		settings.IdleInTransaction: fmt.Sprint(l.idleInTransaction.Milliseconds()),
	}
}
