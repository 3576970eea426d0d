// Package clients runs real PostgreSQL clients, which `make clients` installs.
package clients

import (
	"context"
	"errors"
	"net/url"
	"os/exec"
	"path/filepath"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// The releases of pgjdbc, as jdbc/pom.xml names them.
const (
	CurrentJDBC = "current"
	TableauJDBC = "tableau" // the old one that Tableau still uses
)

// Java is the command for a program in the folder jdbc, with a pgjdbc on its class path.
func Java(ctx context.Context, release, program string, args ...string) (*exec.Cmd, error) {
	java, errJava := testserver.Program("java25", "java")
	driver, errDriver := testserver.CacheDir("pgjdbc", release+".jar")
	root, errRoot := harness.Root()
	source := filepath.Join(root, "e2e", "clients", "jdbc", program+".java")
	return exec.CommandContext(ctx, java, append([]string{"-cp", driver, source}, args...)...), errors.Join(errJava, errDriver, errRoot)
}

// JDBC writes a postgres:// URL as pgjdbc takes it.
func JDBC(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	password, _ := u.User.Password()
	query := u.Query()
	query.Set("user", u.User.Username())
	query.Set("password", password)
	return "jdbc:postgresql://" + u.Host + u.Path + "?" + query.Encode(), nil
}
