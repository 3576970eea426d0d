package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/pgweave/pgweave/adapters/mongodb"
	"github.com/pgweave/pgweave/adapters/mysql"
	"github.com/pgweave/pgweave/adapters/postgres"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/ddl"
	"github.com/pgweave/pgweave/internal/demo"
	"github.com/pgweave/pgweave/internal/query"
	"github.com/pgweave/pgweave/internal/session"
	"github.com/pgweave/pgweave/metrics"
	"github.com/pgweave/pgweave/wire"
)

var wrappers = []fdw.Wrapper{
	mongodb.Wrapper,
	mysql.Wrapper,
	postgres.Wrapper,
}

// The shares of the memory limit, in percent. The rest is for what neither counts.
const (
	engineShare = 60
	goShare     = 30
)

// ballast is never touched, so it takes no memory, but it counts as live heap. Without it
// the heap is so small that short statements spend a fifth of their time collecting it.
var ballast []byte //nolint:unused // it only has to be reachable

const maxBallast = 32 << 20

const httpHeaderTimeout = 10 * time.Second

func run(ctx context.Context, o *options) error {
	if !o.demo {
		return serve(ctx, o, wrappers)
	}
	dir, err := os.MkdirTemp("", "pgweave-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	samples, err := demo.Sources(dir)
	if err != nil {
		return err
	}
	o.dataDir, o.sources, o.password = dir, append(samples, o.sources...), cmp.Or(o.password, rand.Text())
	return serve(ctx, o, append(slices.Clip(wrappers), demo.Wrapper))
}

// serve takes the ports first, so that a start that cannot succeed changes nothing.
func serve(ctx context.Context, o *options, wrappers []fdw.Wrapper) error {
	clients, err := net.Listen("tcp", o.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer clients.Close()
	probes, err := net.Listen("tcp", o.http)
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	counts := metrics.New()
	web := &http.Server{Handler: counts.Handler(), ReadHeaderTimeout: httpHeaderTimeout}
	defer web.Close()
	go func() { _ = web.Serve(probes) }()

	config, err := openDataDir(o, wrappers)
	if err != nil {
		return err
	}
	defer config.Catalog.Close()
	defer config.Runner.Close()
	config.Metrics = counts
	certificate, err := wire.LoadCertificate(o.dataDir)
	if err != nil {
		return err
	}
	if err := ddl.Start(ctx, config.Catalog, ddl.Startup{Sources: o.sources, InitFile: o.initFile}); err != nil {
		return err
	}
	if err := settlePassword(config.Catalog, o.password); err != nil {
		return err
	}

	counts.Ready.Store(true)
	context.AfterFunc(ctx, func() { counts.Ready.Store(false) })
	if o.demo {
		fmt.Print(demo.Invitation(catalog.Administrator, o.password, clients.Addr().String()))
	}
	slog.Info("ready", "listen", clients.Addr(), "http", probes.Addr(), "data", o.dataDir, "version", config.Version)
	defer slog.Info("stopped")
	server := &wire.Server{Handler: session.NewHub(config), Certificate: certificate}
	return server.Serve(ctx, clients)
}

func openDataDir(o *options, wrappers []fdw.Wrapper) (session.Config, error) {
	config := session.Config{SpillDir: filepath.Join(o.dataDir, "spill"), Version: version()}
	memory, err := o.memoryBytes()
	if err != nil {
		return config, err
	}
	debug.SetMemoryLimit(memory / 100 * goShare)
	ballast = make([]byte, min(maxBallast, memory/100*goShare/8))
	if o.dataDir == "" {
		return config, errors.New("there is no home folder to keep data in, so give --data-dir")
	}
	if err := os.MkdirAll(config.SpillDir, 0o700); err != nil {
		return config, fmt.Errorf("--data-dir: %w", err)
	}
	if config.Catalog, err = catalog.Open(catalog.Config{Dir: o.dataDir, Wrappers: wrappers, Log: slog.Default()}); err != nil {
		return config, err
	}
	// The engine of a killed process leaves its files. The catalog's lock shows that none is running.
	leftovers, _ := fs.Glob(os.DirFS(config.SpillDir), "duckdb_temp_*")
	for _, name := range leftovers {
		_ = os.Remove(filepath.Join(config.SpillDir, name))
	}
	if config.Runner, err = query.NewRunner(query.Config{SpillDir: config.SpillDir, MemoryLimit: memory / 100 * engineShare}); err != nil {
		config.Catalog.Close()
	}
	return config, err
}

// settlePassword stores the administrator's password. Without one, the first start makes one.
func settlePassword(store *catalog.Store, password string) error {
	if password == "" {
		if store.Verifier() != "" {
			return nil
		}
		password = rand.Text()
		fmt.Printf("The password of the user %s is %s\nIt is not shown again. To change it, start with PGWEAVE_PASSWORD set.\n",
			catalog.Administrator, password)
	}
	verifier, err := wire.NewVerifier(password)
	if err != nil {
		return err
	}
	return store.SetVerifier(verifier)
}
