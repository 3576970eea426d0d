package publish

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/uuid"

	"github.com/pgweave/pgweave/adapters/druid/storage"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/adapters/internal/objects"
)

// journal lists the segments that a write has begun to store, so that they can be removed
// even after the process is killed. It is locked while its write runs, and is gone from the
// disk before Druid hears of the segments: what a journal lists was never published.
type journal struct {
	path  string
	file  *os.File // nil while the journal is not on the disk
	specs []timeline.LoadSpec
}

// unlockedSuffix hides a new journal from Sweep until it is locked.
const unlockedSuffix = ".new"

// journalFolder has the version of the journals' format in its name.
func (t Target) journalFolder() (string, error) {
	return t.Host.Folder("druid-writes-1", t.Store.Identity())
}

// note must come before the first byte of a segment is stored.
func (w *Write) note(spec timeline.LoadSpec) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.journal == nil {
		w.journal = &journal{}
	}
	w.journal.specs = append(w.journal.specs, spec)
	var err error
	if w.journal.file == nil {
		err = w.journal.create(w.Target)
	}
	if err == nil {
		err = json.NewEncoder(w.journal.file).Encode(spec)
	}
	return objects.Explain(err, "record a write in the data folder")
}

func (j *journal) create(t Target) error {
	folder, err := t.journalFolder()
	if err != nil {
		return err
	}
	j.path = filepath.Join(folder, uuid.NewString())
	if err := j.open(j.path+unlockedSuffix, os.O_CREATE|os.O_EXCL); err != nil {
		return err
	}
	return os.Rename(j.path+unlockedSuffix, j.path)
}

func (j *journal) open(path string, flags int) error {
	file, err := os.OpenFile(path, os.O_RDWR|flags, 0o600)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return errors.Join(err, file.Close())
	}
	j.file = file
	return nil
}

// forget takes the journal off the disk, durably.
func (j *journal) forget() error {
	if j == nil || j.file == nil {
		return nil
	}
	err := errors.Join(j.file.Truncate(0), j.file.Sync(), os.Remove(j.path))
	j.close()
	return objects.Explain(err, "record a write in the data folder")
}

func (j *journal) close() {
	if j.file != nil {
		_ = j.file.Close()
		j.file = nil
	}
}

func (j *journal) undo(ctx context.Context, store *storage.Store) error {
	defer j.close()
	for _, spec := range j.specs {
		if err := store.Remove(ctx, spec); err != nil {
			return err
		}
	}
	return j.forget()
}

// Sweep removes the segments of earlier writes to this deep storage that were killed before their commit.
func (t Target) Sweep(ctx context.Context) {
	folder, err := t.journalFolder()
	if err != nil {
		return
	}
	names, _ := os.ReadDir(folder) // a write that cannot use the folder says so
	for _, name := range names {
		j := &journal{path: filepath.Join(folder, name.Name())}
		if filepath.Ext(j.path) == unlockedSuffix || j.open(j.path, 0) != nil {
			continue
		}
		for lines, spec := json.NewDecoder(j.file), (timeline.LoadSpec{}); lines.Decode(&spec) == nil; spec = (timeline.LoadSpec{}) {
			j.specs = append(j.specs, spec)
		}
		if err := j.undo(ctx, t.Store); err != nil {
			slog.Warn("could not remove the files of an interrupted write to Druid", "error", err)
			return
		}
	}
}
