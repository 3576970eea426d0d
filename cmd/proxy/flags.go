package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

type options struct {
	listen, http, dataDir, initFile, logFormat string
	logLevel                                   slog.Level
	limits                                     limits
	sources                                    []string
	demo, version                              bool
	catalog, tlsCert, tlsKey                   string
	dump                                       bool
	password                                   string
}

func (o *options) flags() *flag.FlagSet {
	flags := flag.NewFlagSet("pgweave", flag.ContinueOnError)
	flags.StringVar(&o.listen, "listen", "127.0.0.1:5433", "`ADDRESS` for PostgreSQL clients")
	flags.StringVar(&o.http, "http", "127.0.0.1:9433", "`ADDRESS` for /metrics, /healthz and /readyz")
	flags.StringVar(&o.dataDir, "data-dir", defaultDataDir(), "`FOLDER` for the catalog, the certificate and spill files")
	flags.Func("source", "serve every table at a URL in a schema of its own, given as `NAME=URL`; repeatable", func(source string) error {
		o.sources = append(o.sources, source)
		return nil
	})
	flags.StringVar(&o.initFile, "init", "", "`FILE` of SQL to run at each start")
	flags.StringVar(&o.catalog, "catalog", "", "`URL` of a PostgreSQL database that holds the catalog, for several replicas")
	flags.StringVar(&o.tlsCert, "tls-cert", "", "`FILE` of the server's certificate chain (default: a self-signed one in the data folder)")
	flags.StringVar(&o.tlsKey, "tls-key", "", "`FILE` of that certificate's key")
	flags.BoolVar(&o.dump, "dump", false, "print the catalog as SQL")
	o.limits.addFlags(flags)
	flags.StringVar(&o.logFormat, "log-format", "text", "`FORMAT` of the log: text or json")
	flags.TextVar(&o.logLevel, "log-level", slog.LevelInfo, "least `LEVEL` that is logged: debug, info, warn or error")
	flags.BoolVar(&o.demo, "demo", false, "serve sample sources from a throwaway data folder")
	flags.BoolVar(&o.version, "version", false, "print the version")
	flags.SetOutput(io.Discard)
	return flags
}

func printUsage(w io.Writer) {
	fmt.Fprint(w, "pgweave answers PostgreSQL's clients from MongoDB, PostgreSQL and MySQL.\n\nUsage: pgweave [flags]\n\n")
	new(options).flags().VisitAll(func(f *flag.Flag) {
		argument, usage := flag.UnquoteUsage(f)
		if argument != "" && f.DefValue != "" {
			usage += " (default: " + f.DefValue + ")"
		}
		fmt.Fprintf(w, "  %-34s %s\n", "--"+f.Name+" "+argument, usage)
	})
	fmt.Fprint(w, "\nA flag may also be a variable, such as PGWEAVE_DATA_DIR. PGWEAVE_PASSWORD sets the password of the user pgweave.\n")
}

// parseOptions reads the command line, and then the variable of each flag that it lacks.
func parseOptions(args []string, getenv func(string) string) (*options, error) {
	o := &options{password: getenv("PGWEAVE_PASSWORD")}
	flags := o.flags()
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		// It is not quoted, because a stray argument is often a URL with a password.
		return nil, fmt.Errorf("argument %d is not a flag", len(args)-flags.NArg()+1)
	}
	given := map[string]bool{"version": true, "dump": true} // PGWEAVE_VERSION is a common name in build scripts
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	var errs []error
	flags.VisitAll(func(f *flag.Flag) {
		variable := "PGWEAVE_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		switch value := getenv(variable); {
		case given[f.Name] || value == "":
		case f.Name == "source":
			o.sources = strings.Fields(value)
		case f.Value.Set(value) != nil:
			errs = append(errs, fmt.Errorf("invalid value %q for %s", value, variable))
		}
	})
	if o.logFormat != "text" && o.logFormat != "json" {
		errs = append(errs, fmt.Errorf("--log-format %q is not text or json", o.logFormat))
	}
	return o, errors.Join(append(errs, o.limits.check(flags))...)
}

func defaultDataDir() string {
	if base := os.Getenv("XDG_DATA_HOME"); base != "" {
		return filepath.Join(base, "pgweave")
	}
	home, err := os.UserHomeDir()
	switch {
	case err != nil:
		return ""
	case runtime.GOOS == "darwin":
		return filepath.Join(home, "Library", "Application Support", "pgweave")
	}
	return filepath.Join(home, ".local", "share", "pgweave")
}
