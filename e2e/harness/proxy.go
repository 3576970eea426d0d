// Package harness compares the built pgweave binary with a real PostgreSQL 17.
// docs/testing.md describes its text cases.
package harness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gofrs/flock"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// Root is the repository's folder.
var Root = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(goMod))), err
})

// Binary builds cmd/proxy, once for all test binaries, and gives its path.
// TEST_PGWEAVE_BINARY names another build, such as one with the race detector.
var Binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("TEST_PGWEAVE_BINARY"); path != "" {
		return path, nil
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(root, "bin", "pgweave-test")
	if err := errors.Join(listSources(root), os.MkdirAll(filepath.Dir(binary), 0o755)); err != nil {
		return "", err
	}
	lock := flock.New(binary + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-tags=disable_grpc_modules", "-o", binary, "./cmd/proxy")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building cmd/proxy: %w\n%s", err, out)
	}
	return binary, nil
})

// listSources opens the source folders, so that `go test` drops a cached result when the server changes.
func listSources(root string) error {
	return filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "bin") {
			return fs.SkipDir
		}
		return err
	})
}

// Proxy is a running pgweave.
type Proxy struct {
	*testserver.Process
	Address, HTTP string // host:port
	Password      string // of the administrator, pgweave
	DataDir       string
}

var (
	listenAddress = regexp.MustCompile(`(?:listen|postgres)=(127\.0\.0\.1:\d+)\s`)
	httpAddress   = regexp.MustCompile(`http=(127\.0\.0\.1:\d+)\s`)
)

// Launch starts pgweave on free ports. The flags may override its empty data folder.
func Launch(flags ...string) (*Proxy, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	p := &Proxy{Password: password}
	if p.DataDir, err = testserver.TempDir("proxy"); err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, append([]string{"--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--data-dir", p.DataDir}, flags...)...)
	cmd.Env = append(os.Environ(), "PGWEAVE_PASSWORD="+p.Password)
	if p.Process, err = testserver.Start(cmd, syscall.SIGKILL); err != nil {
		return nil, err
	}
	return p, p.Await(func(context.Context) error {
		log := p.Log()
		listen, http := listenAddress.FindStringSubmatch(log), httpAddress.FindStringSubmatch(log)
		if listen == nil || http == nil {
			return errors.New("its log names no addresses")
		}
		p.Address, p.HTTP = listen[1], http[1]
		return nil
	})
}

// One password for all, so that a restart on the same data folder keeps it.
var password = rand.Text()

// Start is Launch for a test, which fails if the server crashes.
func Start(t testing.TB, flags ...string) *Proxy {
	t.Helper()
	p, err := Launch(flags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Stop()
		log := p.Log()
		if at := crash.FindStringIndex(log); at != nil {
			t.Errorf("pgweave crashed:\n%s", log[at[0]:min(len(log), at[0]+4000)])
		}
	})
	return p
}

var crash = regexp.MustCompile(`(?m)^(panic: |fatal error: |SIG[A-Z]+: |WARNING: DATA RACE)`)

// URL is the administrator's address for a database of any name.
func (p *Proxy) URL(database string) string {
	return fmt.Sprintf("postgres://pgweave:%s@%s/%s?sslmode=disable", p.Password, p.Address, database)
}
