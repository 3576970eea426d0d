package access_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/wire"
)

func TestACertificateIsReloaded(t *testing.T) {
	t.Parallel()
	old, renewed, used := t.TempDir(), t.TempDir(), t.TempDir()
	install := func(dir, name string) {
		_, err := wire.LoadCertificate(dir)
		if err == nil {
			_ = os.Remove(filepath.Join(used, name))
			err = os.Symlink(filepath.Join(dir, name), filepath.Join(used, name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	install(old, "server.crt")
	install(old, "server.key")
	proxy, _ := start(t, "--tls-cert", filepath.Join(used, "server.crt"), "--tls-key", filepath.Join(used, "server.key"))
	trusting := func(dir string) string {
		return strings.Replace(proxy.URL("any"), "disable", "verify-full&channel_binding=require&sslrootcert="+filepath.Join(dir, "server.crt"), 1)
	}
	before := connect(t, trusting(old))

	install(renewed, "server.crt")
	await(t, "a warning", func() bool { return strings.Contains(proxy.Log(), "keeping the old certificate") })
	connect(t, trusting(old))

	install(renewed, "server.key")
	await(t, "the new certificate", func() bool { return loginCode(t, trusting(renewed)) == "" })
	before.expect("SELECT 1", "1")
}
