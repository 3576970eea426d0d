// Command proxy is the pgweave server.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/pgweave/pgweave/fdw/types"
)

func main() {
	o, err := parseOptions(os.Args[1:], os.Getenv)
	switch {
	case errors.Is(err, flag.ErrHelp):
		printUsage(os.Stdout)
		return
	case err != nil:
		fmt.Fprintf(os.Stderr, "pgweave: %v\nRun pgweave --help for the flags.\n", err)
		os.Exit(2)
	case o.version:
		fmt.Println("pgweave", version())
		return
	}

	slog.SetDefault(slog.New(o.logHandler()))
	ctx := untilSignal()
	if err := run(ctx, o); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "pgweave:", explain(err))
		os.Exit(1)
	}
}

func (o *options) logHandler() slog.Handler {
	if o.logFormat == "json" {
		return slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: o.logLevel})
	}
	return slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: o.logLevel})
}

// errDrain is the cause of a context that SIGTERM has ended.
var errDrain = errors.New("asked to drain")

// untilSignal ends with the first SIGINT or SIGTERM. A second one ends the process.
func untilSignal() context.Context {
	ctx, stop := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		if <-signals == syscall.SIGTERM {
			stop(errDrain)
		}
		stop(nil)
		<-signals
		os.Exit(1)
	}()
	return ctx
}

func explain(err error) string {
	text := err.Error()
	if known, ok := errors.AsType[*types.Error](err); ok {
		for _, more := range []string{known.Detail, known.Hint} {
			if more != "" {
				text += "\n" + more
			}
		}
	}
	return text
}

// release is set by the Makefile.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
