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
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pgweave/pgweave/adapters/druid"
	"github.com/pgweave/pgweave/adapters/files"
	"github.com/pgweave/pgweave/adapters/mongodb"
	"github.com/pgweave/pgweave/adapters/mysql"
	"github.com/pgweave/pgweave/adapters/postgres"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/internal/accelerate"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/ddl"
	"github.com/pgweave/pgweave/internal/demo"
	"github.com/pgweave/pgweave/internal/engine"
	"github.com/pgweave/pgweave/internal/materialize"
	"github.com/pgweave/pgweave/internal/query"
	"github.com/pgweave/pgweave/internal/session"
	"github.com/pgweave/pgweave/metrics"
	"github.com/pgweave/pgweave/wire"
)

var wrappers = []fdw.Wrapper{
	druid.Wrapper,
	files.Wrapper,
	mongodb.Wrapper,
	mysql.Wrapper,
	postgres.Wrapper,
}

const httpHeaderTimeout = 10 * time.Second

func run(ctx context.Context, o *options) error {
	switch {
	case o.dump:
		return printDump(o)
	case o.demo && o.catalog != "":
		return errors.New("--demo would put its samples into the catalog of --catalog: give only one of them")
	case !o.demo:
		return serve(ctx, o, wrappers)
	}
	dir, err := os.MkdirTemp("", "pgweave-demo")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	samples, err := demo.Sources(ctx, dir)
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
	var ready atomic.Bool
	web := &http.Server{Handler: metrics.Handler(&ready), ReadHeaderTimeout: httpHeaderTimeout}
	defer web.Close()
	go func() { _ = web.Serve(probes) }()

	config, err := openDataDir(o, wrappers)
	if err != nil {
		return err
	}
	defer config.Catalog.Close()
	defer config.Runner.Close()
	defer o.limits.measure(config)()
	certificate, err := o.certificate()
	if err != nil {
		return err
	}
	if err := ddl.Start(ctx, config.Catalog, ddl.Startup{Sources: o.sources, InitFile: o.initFile}); err != nil {
		return err
	}
	if err := settlePassword(config.Catalog, o.password); err != nil {
		return err
	}

	config.Copies = accelerate.Start(config.Catalog, config.Runner.Store())
	defer config.Copies.Close()
	prometheus.MustRegister(config.Copies)
	config.Views = materialize.Start(config.Catalog, config.Runner, config.Copies)
	defer config.Views.Close()

	releaseStartupCode()
	ready.Store(true)
	if o.demo {
		fmt.Print(demo.Invitation(catalog.Administrator, o.password, clients.Addr().String()))
	}
	slog.Info("ready", "listen", clients.Addr().String(), "http", probes.Addr().String(), "data", o.dataDir, "version", config.Version)
	defer slog.Info("stopped")
	server := &wire.Server{Handler: session.NewHub(config), Certificate: certificate, Limits: o.limits.wire}
	server.Reload, server.DecoyKey = o.certificate, config.Catalog.DecoyKey()
	server.Forward = config.Catalog.RelayCancels(func(pid uint32, key []byte) { server.Cancel(pid, key) })
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() {
		defer stop()
		if ready.Store(false); errors.Is(context.Cause(ctx), errDrain) {
			slog.Info("draining")
			server.Drain()
		}
	})
	return server.Serve(serving, clients)
}

func openDataDir(o *options, wrappers []fdw.Wrapper) (config session.Config, err error) {
	limits, spillDir := &o.limits, filepath.Join(o.dataDir, "spill")
	config = session.Config{Version: version(), SlowQuery: limits.slowQuery, Settings: limits.settings(), MaxStatementBytes: limits.statementBytes}
	if o.dataDir == "" {
		return config, errors.New("there is no home folder to keep data in, so give --data-dir")
	}
	if err := os.MkdirAll(spillDir, 0o700); err != nil {
		return config, fmt.Errorf("--data-dir: %w", err)
	}
	if err := limits.settle(spillDir); err != nil {
		return config, err
	}
	limits.limitGoHeap()
	spareThreads()
	config.Host = fdw.NewHost(o.dataDir, share(limits.memory, bufferShare), share(limits.spill, 100-engineSpillShare))
	config.Host.SpillDir = spillDir
	copies := engine.StoreConfig{}
	if copies.Dir, err = config.Host.Folder("copies"); err != nil {
		return config, fmt.Errorf("--data-dir: %w", err)
	}
	if copies.Limit, err = limits.copyLimit(copies.Dir); err != nil {
		return config, err
	}
	if config.Catalog, err = catalog.Open(catalog.Config{Dir: o.dataDir, URL: o.catalog, Wrappers: wrappers, Host: config.Host, Log: slog.Default()}); err != nil {
		return config, err
	}
	// A killed process leaves its files. The catalog's lock shows that none is running.
	for _, pattern := range []string{"duckdb_temp_*", fdw.TempPattern} {
		leftovers, _ := fs.Glob(os.DirFS(spillDir), pattern)
		for _, name := range leftovers {
			_ = os.RemoveAll(filepath.Join(spillDir, name))
		}
	}
	if config.Runner, err = query.NewRunner(limits.engine(spillDir, copies)); err != nil {
		config.Catalog.Close()
	}
	return config, err
}
