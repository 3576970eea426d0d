package testserver

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
)

const nobody = 65534

// handToNobody prepares the home for another user, since PostgreSQL refuses to run as root.
func (h *postgresHome) handToNobody() error {
	mirror, err := mirrorPostgres()
	h.bin, h.user = filepath.Join(mirror, "bin"), &syscall.Credential{Uid: nobody, Gid: nobody}
	return errors.Join(err, os.Chown(h.dir, nobody, nobody), os.Chown(h.data(), nobody, nobody))
}

// mirrorPostgres puts the programs where any user can run them: root's cache folder is closed.
var mirrorPostgres = sync.OnceValues(func() (string, error) {
	installed, err := CacheDir("postgres17")
	if err != nil {
		return "", err
	}
	s, err := openScratch()
	if err != nil {
		return "", err
	}
	mirror := filepath.Join(s.dir, "pg")
	if len(mirror) > len(installed) {
		return "", fmt.Errorf("as root, set TMPDIR so that %s is no longer than %s", mirror, installed)
	}
	for _, part := range []string{"bin", "lib", "share"} {
		if err := mirrorTree(filepath.Join(installed, part), filepath.Join(mirror, part)); err != nil {
			return "", err
		}
	}
	return mirror, errors.Join(relocate(mirror+"/bin/postgres", installed, mirror), relocate(mirror+"/bin/initdb", installed, mirror))
})

func mirrorTree(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		mirrored := to + path[len(from):]
		switch {
		case entry.IsDir() && (entry.Name() == "doc" || entry.Name() == "man" || entry.Name() == "terminfo"):
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(mirrored, 0o755)
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(path)
			return errors.Join(err, os.Symlink(target, mirrored))
		}
		if err := os.Link(path, mirrored); !errors.Is(err, syscall.EXDEV) {
			return err
		}
		content, err := os.ReadFile(path)
		return errors.Join(err, writeProgram(mirrored, content))
	})
}

// relocate changes the paths that are compiled into a program, as conda does when it
// installs. Each string keeps its place, so the new prefix cannot be longer.
func relocate(program, from, to string) error {
	content, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	content = regexp.MustCompile(regexp.QuoteMeta(from)+`[^\x00]*`).ReplaceAllFunc(content, func(old []byte) []byte {
		padded := make([]byte, len(old))
		copy(padded, bytes.ReplaceAll(old, []byte(from), []byte(to)))
		return padded
	})
	// The file is a hard link to the installed one, which must not change.
	if err := os.Remove(program); err != nil {
		return err
	}
	return writeProgram(program, content)
}

// writeProgram keeps forks out while the file is open: a child that held it open
// would make running it fail with ETXTBSY.
func writeProgram(path string, content []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, content, 0o755)
}
