package main

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/dump"
	"github.com/pgweave/pgweave/wire"
)

// certificate reads the files of --tls-cert and --tls-key, or else those in the data folder.
func (o *options) certificate() (tls.Certificate, error) {
	switch {
	case o.tlsCert == "" && o.tlsKey == "":
		return wire.LoadCertificate(o.dataDir)
	case o.tlsCert == "" || o.tlsKey == "":
		return tls.Certificate{}, errors.New("--tls-cert and --tls-key go together")
	}
	return wire.ReadCertificate(o.tlsCert, o.tlsKey)
}

// settlePassword stores the administrator's password. Without one, the first start makes one.
func settlePassword(store *catalog.Store, password string) error {
	given := password != ""
	if !given {
		password = rand.Text()
	}
	verifier, err := wire.NewVerifier(password)
	if err != nil {
		return err
	}
	stored, err := store.SetVerifier(verifier, given)
	if stored && !given {
		fmt.Printf("The password of the user %s is %s\nIt is not shown again. To change it, start with PGWEAVE_PASSWORD set.\n",
			catalog.Administrator, password)
	}
	return err
}

// printDump is --dump.
func printDump(o *options) error {
	state, err := catalog.Read(catalog.Config{Dir: o.dataDir, URL: o.catalog, Log: slog.Default()})
	if err != nil {
		return err
	}
	text, err := dump.SQL(state)
	if err == nil {
		_, err = os.Stdout.WriteString(text)
	}
	return err
}
