package mongodb_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// writeCertificates makes an authority, and files with a certificate and its key for a server and a client.
func writeCertificates(t *testing.T) (authority, server, client string) {
	dir, key := t.TempDir(), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	root := &x509.Certificate{Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	write := func(serial int64, c *x509.Certificate, own *ecdsa.PrivateKey) string {
		c.SerialNumber, c.NotBefore, c.NotAfter = big.NewInt(serial), time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, c, root, &own.PublicKey, key))})
		if c != root {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(own))})...)
		}
		path := filepath.Join(dir, c.Subject.CommonName+".pem")
		return must(path, os.WriteFile(path, text, 0o600))
	}
	leaf := func(serial int64, name string) string {
		return write(serial, &x509.Certificate{Subject: pkix.Name{CommonName: name, Organization: []string{name}}, IPAddresses: []net.IP{{127, 0, 0, 1}}},
			must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))
	}
	return write(1, root, key), leaf(2, "server"), leaf(3, "client")
}

func TestSecuredServer(t *testing.T) {
	t.Parallel()
	authority, serverFile, clientFile := writeCertificates(t)
	server := must(testserver.StartMongo(testserver.Mongo7, "--auth", "--tlsMode", "requireTLS", "--tlsCAFile", authority,
		"--tlsCertificateKeyFile", serverFile, "--tlsAllowConnectionsWithoutCertificates"))
	t.Cleanup(server.Stop)
	address := server.URL("shop") + "?tls=true&tlsCAFile=" + authority
	database := func(address, name string) func(string) {
		db := testserver.ConnectMongo(t, address).Client().Database(name)
		return func(text string) { command(t, db, text) }
	}
	database(address, "admin")(`{"createUser": "root", "pwd": "root", "roles": ["root"]}`)
	root := strings.Replace(address, "://", "://root:root@", 1) + "&authSource=admin"
	shop := database(root, "shop")
	const password = "p@ss: w/o%rd+"
	shop(`{"insert": "t", "documents": [{"_id": 1, "n": 5}]}`)
	shop(`{"insert": "hidden", "documents": [{"_id": 1}]}`)
	shop(`{"createUser": "reader", "pwd": "` + password + `", "roles": ["read"]}`)
	shop(`{"createRole": "partial", "roles": [], "privileges": [{"resource": {"db": "shop", "collection": "t"}, "actions": ["find"]},
		{"resource": {"db": "shop", "collection": "hidden"}, "actions": ["insert"]}]}`)
	shop(`{"createUser": "partial", "pwd": "` + password + `", "roles": ["partial"]}`)
	database(root, "$external")(`{"createUser": "CN=client,O=client", "roles": [{"role": "read", "db": "shop"}]}`)

	w := newWorld(t)
	importing := func(name, address, user, password string) string {
		mapping := "CREATE USER MAPPING FOR PUBLIC SERVER " + name
		if user != "" {
			mapping += " OPTIONS (user '" + user + "', password " + harness.Literal(password) + ")"
		}
		return "CREATE SCHEMA " + name + "; CREATE SERVER " + name + " FOREIGN DATA WRAPPER mongodb OPTIONS (url '" + address + "');" +
			mapping + "; IMPORT FOREIGN SCHEMA shop FROM SERVER " + name + " INTO " + name
	}
	w.exec(importing("scram", address, "reader", password))
	w.exec(importing("partial", address, "partial", password))
	w.exec(importing("x509", address+"&authMechanism=MONGODB-X509&tlsCertificateKeyFile="+clientFile, "", ""))
	for _, name := range []string{"scram", "partial", "x509"} {
		w.expect("SELECT sum(n) FROM "+name+".t WHERE n > 1", "5")
	}
	w.expect("SELECT table_name FROM information_schema.tables WHERE table_schema = 'partial'", "t")

	for sql, part := range map[string]string{
		importing("bad", address, "reader", "not"+password):                                                "Authentication failed",
		importing("bad", address, "", ""):                                                                  "requires authentication",
		importing("bad", server.URL("shop")+"?tls=true&serverSelectionTimeoutMS=2000", "reader", password): "certificate",
	} {
		_, err := w.Ours.PgConn().Exec(context.Background(), sql).ReadAll()
		if err == nil || !strings.Contains(err.Error(), part) || !strings.Contains(err.Error(), `server "bad"`) || strings.Contains(err.Error()+w.Proxy.Log(), password) {
			t.Errorf("got %v\nwant an error with %q, the server's name and no password", err, part)
		}
	}
}
