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

	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal ends the process at once
	if err := run(ctx, o); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "pgweave:", explain(err))
		os.Exit(1)
	}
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

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
