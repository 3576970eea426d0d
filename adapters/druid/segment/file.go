package segment

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jackc/pgerrcode"
	"golang.org/x/sys/unix"
)

// file is one mapped file.
type file struct {
	path string
	info fs.FileInfo
	data []byte
	last int // the position of the last byte that is not zero, or -1
}

// whole says whether the file still has its end. Reading past a cut faults, except
// in the rest of the cut's page, which reads as zeros.
func (f *file) whole() bool { return f.last < 0 || f.data[f.last] != 0 }

func (f *file) unmap() { _ = unix.Munmap(f.data) }

// Check asks the file system whether the files are still those that were opened.
// A mapping outlives its file's deletion, so a cache calls this before it reuses a segment.
func (s *Segment) Check() error {
	for _, f := range s.files {
		now, err := os.Stat(f.path)
		if err != nil || !os.SameFile(now, f.info) || now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime()) {
			return s.named(errChanged)
		}
	}
	return nil
}

// folder gives the content of a segment's file, and whether it exists.
type folder func(name string) ([]byte, bool)

func (s *Segment) folder(path string) folder {
	info, err := os.Stat(path)
	checkIO(err)
	return func(name string) ([]byte, bool) {
		if info.IsDir() {
			return s.mapFile(filepath.Join(path, name))
		}
		if name != v10File {
			return nil, false
		}
		return s.mapFile(path)
	}
}

func (s *Segment) mapFile(path string) ([]byte, bool) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false
	}
	checkIO(err)
	defer f.Close()
	info, err := f.Stat()
	checkIO(err)
	if info.Size() == 0 {
		return nil, true
	}
	data, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	checkIO(err)
	s.files = append(s.files, file{path: path, info: info, data: data})
	s.files[len(s.files)-1].last = len(bytes.TrimRight(data, "\x00")) - 1
	return data, true
}

func checkIO(err error) {
	if errors.Is(err, fs.ErrNotExist) {
		fail(pgerrcode.UndefinedFile, "is missing: %v", err)
	} else if err != nil {
		fail(pgerrcode.IOError, "could not be opened: %v", err)
	}
}
