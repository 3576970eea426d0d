package folder

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// local opens its folder for each call, since that may come and go.
type local struct {
	reporter
	dir string
}

// enter opens the root under a lock, which keeps a listing from seeing half of a commit.
func (l *local) enter(how int) (root *os.Root, leave func(), err error) {
	if root, err = os.OpenRoot(l.dir); err != nil {
		return nil, nil, l.explain(err, "open", l.dir)
	}
	held, err := lock(root, ".", how)
	// Some network file systems lock no folders, and can still be read.
	if err != nil && how == syscall.LOCK_EX {
		root.Close()
		return nil, nil, l.explain(err, "lock", l.dir)
	}
	return root, func() { held.Close(); root.Close() }, nil
}

// lock holds a folder's lock until the file is closed, or the process dies.
func lock(root *os.Root, name string, how int) (*os.File, error) {
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (l *local) List(ctx context.Context, start string) (entries []Entry, err error) {
	root, leave, err := l.enter(syscall.LOCK_SH)
	if err != nil {
		return nil, err
	}
	defer leave()
	entries = []Entry{}
	err = fs.WalkDir(root.FS(), start, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == start && err != nil:
			return err
		case name != start && hidden(entry.Name()):
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		case err == nil && entry.IsDir():
			return ctx.Err()
		}
		var info fs.FileInfo
		if err == nil {
			info, err = root.Stat(name)
		}
		if err != nil {
			entries = append(entries, Entry{Name: name, Err: l.explain(err, "read", name)})
		} else if info.Mode().IsRegular() {
			entries = append(entries, Entry{Name: name, Size: info.Size(), Modified: info.ModTime()})
		}
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, l.explain(err, "list", start)
}

func (l *local) Open(_ context.Context, name string) (File, error) {
	file, err := os.OpenInRoot(l.dir, name)
	return file, l.explain(err, "open", name)
}

func (l *local) Close() {}
