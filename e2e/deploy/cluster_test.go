package deploy_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pgweave/pgweave/e2e/testserver"
	"github.com/pgweave/pgweave/wire"
)

// must ends the test by a panic, so that it can wrap a call.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func kubernetes(program string, args ...string) *exec.Cmd {
	return exec.Command(must(testserver.Program("kubernetes", program)), args...)
}

// cluster is an API server with its etcd, and no controller or node.
type cluster struct {
	t               *testing.T
	dir, url, token string
	http            http.Client
	server          *testserver.Process
}

func startCluster(t *testing.T) *cluster {
	loopback := func(scheme string) (string, int) {
		port := must(testserver.FreePort())
		return fmt.Sprintf("%s://127.0.0.1:%d", scheme, port), port
	}
	c := &cluster{t: t, dir: must(testserver.TempDir("cluster")), token: rand.Text()}
	clients, _ := loopback("http")
	peers, _ := loopback("http")
	etcd := kubernetes("etcd", "--data-dir", c.path("etcd"), "--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)
	t.Cleanup(must(testserver.Start(etcd, syscall.SIGKILL)).Stop)

	roots := x509.NewCertPool()
	roots.AddCert(must(wire.LoadCertificate(c.dir)).Leaf)
	c.http.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	var port int
	c.url, port = loopback("https")
	check(os.WriteFile(c.path("tokens"), []byte(c.token+",admin,admin,system:masters\n"), 0o600))
	certificate, key := c.path("server.crt"), c.path("server.key")
	c.server = must(testserver.Start(kubernetes("kube-apiserver",
		"--etcd-servers", clients, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24", "--disable-admission-plugins=ServiceAccount",
		"--tls-cert-file", certificate, "--tls-private-key-file", key, "--token-auth-file", c.path("tokens"),
		"--service-account-issuer", c.url, "--service-account-key-file", certificate, "--service-account-signing-key-file", key,
	), syscall.SIGKILL))
	t.Cleanup(c.server.Stop)
	check(c.server.Await(func(context.Context) error { return c.call("GET", "/readyz", nil, nil) }))
	return c
}

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *cluster) call(method, path string, body, answer any) error {
	request := must(http.NewRequest(method, c.url+path, bytes.NewReader(must(json.Marshal(body)))))
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {"application/json"}}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s", method, path, text)
	case err != nil || answer == nil:
		return err
	}
	return json.Unmarshal(text, answer)
}

// helm runs with this cluster as the only one that it knows.
func (c *cluster) helm(args ...string) (string, error) {
	cmd := kubernetes("helm", args...)
	cmd.Env = []string{
		"HOME=" + c.dir, "HELM_KUBEAPISERVER=" + c.url, "HELM_KUBETOKEN=" + c.token, "HELM_KUBECAFILE=" + c.path("server.crt"), "HELM_NAMESPACE=" + namespace,
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("helm %q: %w\n%s", args, err, out)
	}
	return string(out), err
}
