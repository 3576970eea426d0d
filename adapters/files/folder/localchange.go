package folder

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/pgweave/pgweave/fdw"
)

// localChange builds its files in a hidden folder, laid out as they will be. One rename
// then publishes a file, or a folder of which nothing is kept.
type localChange struct {
	*local
	root      *os.Root
	stage     string
	held      []*os.File // the stage's lock, and its files
	created   []string
	removed   map[string]bool
	unchanged []Entry
}

func (l *local) Change() Change { return &localChange{local: l, removed: map[string]bool{}} }

func (c *localChange) prepare() error {
	if c.root != nil {
		return nil
	}
	root, leave, err := c.enter(syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer leave()
	sweep(root)
	if c.root, err = root.OpenRoot("."); err != nil {
		return err
	}
	c.stage = stagePrefix + rand.Text()
	if err := root.Mkdir(c.stage, 0o700); err != nil {
		return err
	}
	held, err := lock(root, c.stage, syscall.LOCK_EX)
	c.held = append(c.held, held)
	return err
}

// sweep removes the stages of dead processes. A lock may not reach other machines, so a stage must be idle too.
func sweep(root *os.Root) {
	const idle = time.Hour
	stages, _ := fs.Glob(root.FS(), stagePrefix+"*")
	for _, stage := range stages {
		held, err := lock(root, stage, syscall.LOCK_EX|syscall.LOCK_NB)
		if err != nil {
			continue
		}
		old := func(name string) bool {
			info, err := root.Lstat(name)
			return err == nil && time.Since(info.ModTime()) > idle
		}
		if old(stage) && everyFile(root, stage, old) {
			_ = root.RemoveAll(stage)
		}
		held.Close()
	}
}

func everyFile(root *os.Root, folder string, test func(name string) bool) bool {
	return nil == fs.WalkDir(root.FS(), folder, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !test(name) {
			return fs.ErrExist
		}
		return err
	})
}

func (c *localChange) staged(name string) string { return path.Join(c.stage, name) }

func (c *localChange) Create(_ context.Context, name string) (_ io.WriteCloser, err error) {
	defer func() { err = c.explain(err, "create", name) }()
	if err := c.prepare(); err != nil {
		return nil, err
	}
	if err := c.root.MkdirAll(path.Dir(c.staged(name)), 0o777); err != nil {
		return nil, err
	}
	file, err := c.root.OpenFile(c.staged(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	c.held, c.created = append(c.held, file), append(c.created, name)
	if old, missing := c.root.Stat(name); missing == nil {
		err = file.Chmod(old.Mode().Perm())
	}
	return explainedWriter{c.reporter, name, file, func() error { return errors.Join(file.Sync(), file.Close()) }}, err
}

func (c *localChange) Rewrite(ctx context.Context, old Entry) (io.WriteCloser, error) {
	c.Remove(old.Name)
	c.unchanged = append(c.unchanged, old)
	return c.Create(ctx, old.Name)
}

func (c *localChange) Remove(name string) { c.removed[name] = true }

// names lists the files that change, the new ones first.
func (c *localChange) names() []string {
	gone := slices.DeleteFunc(slices.Sorted(maps.Keys(c.removed)), func(name string) bool { return slices.Contains(c.created, name) })
	return slices.Concat(c.created, gone)
}

// wholeFolder gives the folder that holds the whole change, and no file that stays.
func (c *localChange) wholeFolder(names []string) (folder string, ok bool) {
	folder = commonFolder(names)
	info, err := c.root.Lstat(folder)
	if err != nil {
		return folder, errors.Is(err, fs.ErrNotExist)
	}
	return folder, folder != "." && info.IsDir() && everyFile(c.root, folder, func(name string) bool { return c.removed[name] })
}

const manyFiles = "It changes several files among others that stay, and files can be published only one at a time."

func (c *localChange) Obstacle() string {
	if names := c.names(); len(names) > 1 && c.prepare() == nil {
		if _, whole := c.wholeFolder(names); !whole {
			return manyFiles
		}
	}
	return ""
}

func (c *localChange) Commit(_ context.Context, whole bool) (err error) {
	names := c.names()
	if len(names) == 0 {
		return nil
	}
	defer func() { err = c.explain(err, "publish", names[0]) }()
	if err := c.prepare(); err != nil {
		return err
	}
	_, leave, err := c.enter(syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer leave()
	if err := c.verify(); err != nil {
		return err
	}
	if len(names) > 1 {
		if folder, ok := c.wholeFolder(names); ok {
			return c.publishFolder(folder)
		} else if whole {
			return fdw.NotAtomic(string(c.reporter), manyFiles)
		}
	}
	for i, name := range names {
		if i < len(c.created) {
			err = c.move(c.staged(name), name)
		} else {
			err = c.remove(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *localChange) verify() error {
	for _, old := range c.unchanged {
		if now, err := c.root.Stat(old.Name); err != nil || now.Size() != old.Size || !now.ModTime().Equal(old.Modified) {
			return c.changed(old.Name)
		}
	}
	for _, name := range c.created {
		if _, err := c.root.Lstat(name); err == nil && !c.removed[name] {
			return c.changed(name)
		}
	}
	return nil
}

func (c *localChange) publishFolder(folder string) error {
	if len(c.created) == 0 {
		return errors.Join(c.move(folder, c.staged(folder)), c.sync(path.Dir(folder)))
	}
	for _, name := range c.created {
		if err := c.sync(path.Dir(c.staged(name))); err != nil {
			return err
		}
	}
	old, missing := c.root.Lstat(folder)
	if missing != nil {
		return c.move(c.staged(folder), folder)
	}
	if err := c.root.Chmod(c.staged(folder), old.Mode().Perm()); err != nil {
		return err
	}
	var parents [2]*os.File
	for i, name := range []string{c.staged(folder), folder} {
		parent, err := c.root.Open(path.Dir(name))
		if err != nil {
			return err
		}
		defer parent.Close()
		parents[i] = parent
	}
	if err := swap(int(parents[0].Fd()), int(parents[1].Fd()), path.Base(folder)); err != nil {
		return err
	}
	return parents[1].Sync()
}

func (c *localChange) move(from, to string) error {
	if err := c.root.MkdirAll(path.Dir(to), 0o777); err != nil {
		return err
	}
	if err := c.root.Rename(from, to); err != nil {
		return err
	}
	return c.sync(path.Dir(to))
}

// remove also removes the folders that this leaves empty.
func (c *localChange) remove(name string) error {
	if err := c.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for name = path.Dir(name); name != "."; name = path.Dir(name) {
		if info, err := c.root.Lstat(name); err == nil && (!info.IsDir() || c.root.Remove(name) != nil) {
			break
		}
	}
	return c.sync(name)
}

// sync stores a folder's entries, and the way to it.
func (c *localChange) sync(folder string) error {
	dir, err := c.root.Open(folder)
	if err != nil {
		return err
	}
	if err := errors.Join(dir.Sync(), dir.Close()); err != nil || folder == "." {
		return err
	}
	return c.sync(path.Dir(folder))
}

func (c *localChange) Discard() {
	if c.root == nil {
		return
	}
	_ = c.root.RemoveAll(c.stage)
	for _, file := range c.held {
		file.Close()
	}
	c.root.Close()
}
