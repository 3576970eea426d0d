// Command bench times pgweave against its peers on real servers, and prints the
// results as Markdown. docs/testing.md describes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

// part is one benchmark. It fails if an answer is wrong, but not if a target is missed.
type part struct {
	name string
	run  func(context.Context, *bench) error
}

// The parts without Trino come first, since even an idle Trino takes processor time.
var parts = []part{
	{"lookup", lookup},
	{"pgbench", pgbench},
	{"listing", listing},
	{"inference", inference},
	{"drain", drain},
	{"operations", operations},
	{"files", filesPart},
	{"scaling", scaling},
	{"druid-load", druidLoad},
	{"druid", druidClicks},
	{"druid-wide", druidWide},
	{"load", loadPart},
	{"workload", workload},
	{"accelerated", accelerated},
	{"extract", extract},
	{"relay", relayedWorkload},
	{"nested", nested},
	{"tpch", tpchQueries},
}

// list is a flag of names with commas between them.
type list []string

func (l *list) String() string { return strings.Join(*l, ",") }

func (l *list) Set(text string) error {
	*l = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	return nil
}

// selects reports whether the list is empty or has the name.
func (l *list) selects(name string) bool { return len(*l) == 0 || slices.Contains(*l, name) }

type options struct {
	parts, queries, trinos list
	scale                  float64
	repeats                int
	timeout                time.Duration
	chart, druidChart      string
	loadOnly, explain      bool
}

func parseOptions() (o options, err error) {
	var names list
	for _, p := range parts {
		names = append(names, p.name)
	}
	o.trinos = list{"434", "476"}
	flag.Var(&o.parts, "part", "run only these `parts`, of "+names.String())
	flag.Var(&o.queries, "query", "run only the queries with these `names`")
	flag.Var(&o.trinos, "trino", "the `versions` of Trino to run; empty for none")
	flag.Float64Var(&o.scale, "scale", 1, "a `factor` on the size of all data; only data of the full size is kept for the next run")
	flag.IntVar(&o.repeats, "repeats", 3, "run each query this many `times`, and take the best")
	flag.DurationVar(&o.timeout, "timeout", 3*time.Minute, "the `limit` for one run of one query")
	flag.StringVar(&o.chart, "chart", "", "draw the part workload into this SVG `file`")
	flag.StringVar(&o.druidChart, "druid-chart", "", "draw the part druid into this SVG `file`")
	flag.BoolVar(&o.loadOnly, "load", false, "load the data, and time nothing")
	flag.BoolVar(&o.explain, "explain", false, "print pgweave's EXPLAIN ANALYZE of each query that is raced")
	flag.Parse()
	for _, name := range o.parts {
		if !slices.Contains(names, name) {
			return o, fmt.Errorf("there is no part %q; choose from %s", name, &names)
		}
	}
	if flag.NArg() > 0 || o.scale <= 0 || o.repeats < 1 {
		return o, errors.New("give only flags, and a -scale and -repeats above zero")
	}
	return o, nil
}

func main() {
	log.SetFlags(log.Ltime)
	o, err := parseOptions()
	if err != nil {
		log.Fatal(err)
	}
	b := newBench(o)
	ctx := context.Background()
	if o.loadOnly {
		if err := b.loadAll(ctx); err != nil {
			log.Fatal(err)
		}
		return
	}
	fmt.Printf("%d cores, %s/%s, scale %g, best of %d. Times are in milliseconds.\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, o.scale, o.repeats)
	status := 0
	for _, p := range parts {
		if !o.parts.selects(p.name) {
			continue
		}
		fmt.Printf("\n## %s\n\n", p.name)
		if err := p.run(ctx, b); err != nil {
			fmt.Printf("\nFAILED: %v\n", err)
			status = 1
		}
		b.endPart()
	}
	os.Exit(status)
}
