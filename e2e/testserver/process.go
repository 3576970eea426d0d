// Package testserver runs real database servers on loopback, for tests and
// benchmarks. Nothing that it starts outlives the program, however that ends.
package testserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// CacheDir is a path in the folder where `make servers` installs.
func CacheDir(elem ...string) (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(append([]string{cache, "pgweave"}, elem...)...), err
}

// Program finds a program of an installed package, such as ("postgres17", "psql").
func Program(pkg, name string) (string, error) {
	path, err := CacheDir(pkg, "bin", name)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s is not installed; run `make servers`: %w", pkg, err)
	}
	return path, nil
}

// The janitor's input ends when this program does, even by a panic or SIGKILL.
const janitorScript = `read -r _
cd "$1/running" && for pid in *; do [ -f "$pid" ] && kill "-$(cat "$pid")" "$pid"; done
sleep 2; rm -rf "$1"`

// scratch is this program's temporary folder.
type scratch struct {
	dir     string
	janitor io.WriteCloser // held, so that it is never closed
}

var openScratch = sync.OnceValues(func() (*scratch, error) {
	dir, err := os.MkdirTemp("", "pgweave-")
	if err != nil {
		return nil, err
	}
	// A server that runs as another user must be able to pass through.
	if err := errors.Join(os.Chmod(dir, 0o711), os.Mkdir(filepath.Join(dir, "running"), 0o700)); err != nil {
		return nil, err
	}
	cmd := exec.Command("sh", "-c", janitorScript, "janitor", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	janitor, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &scratch{dir, janitor}, cmd.Start()
})

// TempDir makes an empty folder that is removed after this program ends.
func TempDir(prefix string) (string, error) {
	s, err := openScratch()
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(s.dir, prefix)
}

// FreePort finds a loopback port that nothing listens on.
func FreePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// Process is a running server.
type Process struct {
	cmd    *exec.Cmd
	stop   syscall.Signal
	log    string
	exited chan struct{}
}

// Start runs cmd with its output in a log. The signal stop must end it and its
// children at once; it is sent by Stop, or when this program ends.
func Start(cmd *exec.Cmd, stop syscall.Signal) (*Process, error) {
	s, err := openScratch()
	if err != nil {
		return nil, err
	}
	log, err := os.CreateTemp(s.dir, "*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, stop: stop, log: log.Name(), exited: make(chan struct{})}
	record := filepath.Join(s.dir, "running", strconv.Itoa(p.Pid()))
	err = os.WriteFile(record, []byte(strconv.Itoa(int(stop))), 0o600)
	go func() {
		_ = cmd.Wait() // a server ends by a signal, and its log tells of anything else
		_ = os.Remove(record)
		close(p.exited)
	}()
	if err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

const startTimeout = 5 * time.Minute

// Await calls ready until it succeeds. If the server exits first, or takes too
// long, it is stopped and the error holds its log.
func (p *Process) Await(ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	go func() {
		<-p.exited
		cancel()
	}()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			p.Stop()
			return fmt.Errorf("%s did not start: %w\n%s", filepath.Base(p.cmd.Path), err, p.LogTail())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// again stops the process, and starts another with the same command.
func (p *Process) again() (*Process, error) {
	p.Stop()
	return Start(&exec.Cmd{Path: p.cmd.Path, Args: p.cmd.Args, Env: p.cmd.Env, Dir: p.cmd.Dir, SysProcAttr: p.cmd.SysProcAttr}, p.stop)
}

// Pid is the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Log is all that the process has printed.
func (p *Process) Log() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// LogTail is the end of Log.
func (p *Process) LogTail() string {
	log := p.Log()
	return log[max(0, len(log)-4000):]
}

// Stop ends the process and waits for it.
func (p *Process) Stop() { p.StopWith(p.stop) }

// StopWith is Stop with another signal, such as one that asks for a clean shutdown.
func (p *Process) StopWith(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // fails only if it has ended
	<-p.exited
}
