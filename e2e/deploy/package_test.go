package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

var listening = regexp.MustCompile(`listen=(127\.0\.0\.1:\d+)\s`)

func TestThePackagedBinaryRunsTheDemoOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	dir, name := t.TempDir(), fmt.Sprintf("pgweave-v9.9-%s-%s", runtime.GOOS, runtime.GOARCH)
	run := func(program string, args ...string) string {
		cmd := exec.Command(program, args...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", program, err, out)
		}
		return string(out)
	}
	run("make", "-C", must(harness.Root()), "dist", "install", "VERSION=v9.9", "DIST="+dir, "PREFIX="+dir)
	run("tar", "-xzf", name+".tar.gz")
	for _, binary := range []string{"bin/pgweave", name + "/pgweave"} {
		if version := run(filepath.Join(dir, binary), "--version"); version != "pgweave v9.9\n" {
			t.Errorf("%s --version printed %q", binary, version)
		}
	}

	demo := exec.Command(filepath.Join(dir, name, "pgweave"), "--demo", "--listen=127.0.0.1:0", "--http=127.0.0.1:0")
	demo.Dir, demo.Env = dir, []string{"PGWEAVE_PASSWORD=demo", "TMPDIR=" + dir}
	process := must(testserver.Start(demo, syscall.SIGKILL))
	t.Cleanup(process.Stop)
	check(process.Await(func(context.Context) error {
		if !listening.MatchString(process.Log()) {
			return errors.New("its log names no address")
		}
		return nil
	}))
	conn := login(t, listening.FindStringSubmatch(process.Log())[1], "pgweave", "demo", "")
	expect(t, conn, "SELECT count(*) FROM shop.orders o JOIN crm.customers c ON c.id = o.customer_id", "", "2000")
}
