package engine

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/duck"
)

// StoreConfig says where copies are kept, in a folder that exists, and how many bytes they may take.
type StoreConfig struct {
	Dir   string
	Limit int64
}

// store keeps each copy in a DuckDB file of its own, NAME.RANDOM.duckdb, so that damage
// stays within one copy, and a new one never shares a path with one that is still being read.
// The tables are t0, t1 and so on, and the table "about" has the format, the types and the note.
type store struct {
	StoreConfig
	engine *Engine

	mu   sync.Mutex
	open map[string]*localCopy // by path, until detached
	// detaching is held to read while a file is detached, and to write once the engine stops.
	detaching sync.RWMutex
	closed    bool
}

// copyFormat changes with the layout of a file, or of a type within it.
const copyFormat = 1

const copySuffix = ".duckdb"

// files lists the files of a copy, or with no name those of all.
func (s *store) files(name string) []fs.DirEntry {
	entries, _ := os.ReadDir(s.Dir) // a folder that cannot be read holds nothing of use
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return !strings.Contains(entry.Name(), copySuffix) || name != "" && nameOf(entry) != name
	})
}

func nameOf(file fs.DirEntry) string {
	name, _, _ := strings.Cut(file.Name(), ".")
	return name
}

func (s *store) size(name string) (bytes int64) {
	for _, file := range s.files(name) {
		if info, err := file.Info(); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

func (s *store) Bytes() int64 { return s.size("") }
func (s *store) Limit() int64 { return s.StoreConfig.Limit }

func (s *store) Names() (names []string) {
	for _, file := range s.files("") {
		names = append(names, nameOf(file))
	}
	return slices.Compact(names)
}

func (s *store) Remove(name string) {
	for _, file := range s.files(name) {
		_ = os.Remove(filepath.Join(s.Dir, file.Name())) // what stays is counted against the limit
	}
	s.mu.Lock()
	open := slices.Collect(maps.Values(s.open))
	s.mu.Unlock()
	for _, held := range open {
		if held.name == name {
			held.removed.Store(true)
			held.Close()
		}
	}
}

func (s *store) Create(ctx context.Context, name string, tables ...[]types.Type) (fdw.Copy, error) {
	s.Remove(name)
	described, err := json.Marshal(tables)
	if err != nil {
		return nil, err
	}
	c, err := s.attach(ctx, name, name+"."+rand.Text()+copySuffix)
	if err != nil {
		s.Remove(name)
		return nil, writeError(err)
	}
	c.tables, c.rows = tables, make([]int64, len(tables))
	script := fmt.Sprintf("BEGIN; CREATE TABLE %s.about AS SELECT %d::BIGINT AS format, %s AS types, NULL::BLOB AS note;", c.alias, copyFormat, duck.Quote(string(described)))
	for i, columns := range tables {
		members := []string{duck.FieldName(0) + " BOOLEAN"}[:max(0, 1-len(columns))] // DuckDB has no rows without columns
		for j, t := range columns {
			members = append(members, duck.FieldName(j)+" "+duck.TypeName(t))
		}
		script += fmt.Sprintf("CREATE TABLE %s (%s);", c.table(i), strings.Join(members, ", "))
	}
	if err := s.exec(ctx, script+"COMMIT"); err != nil {
		s.Remove(name)
		return nil, writeError(err)
	}
	return c, nil
}

func (s *store) Open(ctx context.Context, name string) (fdw.Copy, error) {
	files := s.files(name)
	i := slices.IndexFunc(files, func(file fs.DirEntry) bool { return strings.HasSuffix(file.Name(), copySuffix) })
	if i < 0 {
		return nil, fs.ErrNotExist
	}
	c, err := s.attach(ctx, name, files[i].Name())
	if err == nil {
		if err = c.load(ctx); err != nil {
			c.Close()
		}
	}
	switch {
	case err == nil:
		return c, nil
	case ctx.Err() != nil || isOutOfMemory(err):
		return nil, err
	}
	return nil, damage(err)
}

func (s *store) attach(ctx context.Context, name, file string) (*localCopy, error) {
	c := &localCopy{store: s, name: name, path: filepath.Join(s.Dir, file), alias: "copy_" + rand.Text(), holders: 1}
	s.mu.Lock()
	held := s.open[c.path]
	s.mu.Unlock()
	if held != nil {
		select { // it is closed, but a query may still read it
		case <-held.detached:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	// Later storage versions pack all text with FSST, which doubles the time of a first copy.
	// An interrupted ATTACH may or may not have taken the file.
	if err := s.exec(context.WithoutCancel(ctx), fmt.Sprintf("ATTACH %s AS %s (TYPE duckdb, STORAGE_VERSION 'v1.2.0')", duck.Quote(c.path), c.alias)); err != nil {
		return nil, err
	}
	c.detached = make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[c.path] = c
	return c, nil
}

func (s *store) detach(c *localCopy) {
	s.detaching.RLock()
	defer s.detaching.RUnlock()
	if !s.closed {
		_ = s.exec(context.Background(), "DETACH "+c.alias) // a failed checkpoint leaves the log, which the next Open replays
	}
	if c.removed.Load() {
		_ = errors.Join(os.Remove(c.path), os.Remove(c.path+".wal"))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, c.path)
	close(c.detached)
}

func (s *store) close() {
	s.detaching.Lock()
	defer s.detaching.Unlock()
	s.closed = true
}

func (s *store) exec(ctx context.Context, sql string) error {
	session, err := s.engine.db.NewSession()
	if err != nil {
		return err
	}
	defer session.Close()
	_, err = session.Exec(ctx, sql)
	return err
}

// query gives all the rows of a small result.
func (s *store) query(ctx context.Context, sql string, columns ...types.Type) ([][]types.Value, error) {
	statement := s.engine.db.NewStatement(ctx)
	defer statement.Close()
	if err := statement.Start(sql, columns); err != nil {
		return nil, err
	}
	var rows [][]types.Value
	for {
		batch, err := statement.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		for i := range int(batch.NumRows()) {
			row := make([]types.Value, len(columns))
			for j, t := range columns {
				row[j] = types.ValueAt(batch.Column(j), t, i)
			}
			rows = append(rows, row)
		}
	}
}
