package functions_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/internal/engine"
	"github.com/pgweave/pgweave/internal/engine/builtin/arrays"
	"github.com/pgweave/pgweave/internal/engine/builtin/datetime"
	"github.com/pgweave/pgweave/internal/engine/builtin/format"
	"github.com/pgweave/pgweave/internal/engine/builtin/jsonfn"
	"github.com/pgweave/pgweave/internal/engine/builtin/numbers"
	"github.com/pgweave/pgweave/internal/engine/builtin/pattern"
	"github.com/pgweave/pgweave/internal/engine/builtin/text"
)

var update = flag.Bool("update", false, "write the list in docs/functions.md")

const (
	page   = "../../docs/functions.md"
	marker = "<!-- The rest is written by: go test ./e2e/functions -run TestDocs -update -->\n"
)

func TestDocs(t *testing.T) {
	current, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	head, _, _ := strings.Cut(string(current), marker)
	switch want := head + marker + listing(); {
	case *update:
		if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	case want != string(current):
		t.Errorf("docs/functions.md is out of date.\n%s", marker)
	}
}

func listing() string {
	in := func(table kernel.Table) func(string) bool { return func(sig string) bool { return table[sig] != nil } }
	ofKind := func(kind pgdef.FunctionKind) func(string) bool {
		return func(sig string) bool { return probe{function: functionOf(sig)}.kind() == kind }
	}
	signatures := slices.DeleteFunc(engine.Signatures(), func(sig string) bool { return syntaxTemplates[sig] != "" })
	var out strings.Builder
	fmt.Fprintf(&out, "\n## The list\n\nThere are %d signatures.\n", len(signatures))
	for _, section := range []struct {
		title string
		has   func(sig string) bool
	}{
		{"Numbers", in(numbers.Kernels)}, {"Text and bytes", in(text.Kernels)}, {"Patterns", in(pattern.Kernels)},
		{"Formatting", in(format.Kernels)}, {"Dates, times and intervals", in(datetime.Kernels)}, {"Arrays", in(arrays.Kernels)},
		{"JSON", in(jsonfn.Kernels)}, {"Aggregates", ofKind(pgdef.AggregateFunction)}, {"Window functions", ofKind(pgdef.WindowFunction)},
		{"Others", func(string) bool { return true }},
	} {
		overloads := map[string][]string{}
		signatures = slices.DeleteFunc(signatures, func(sig string) bool {
			if name, args, _ := strings.Cut(sig, "("); section.has(sig) {
				overloads[name] = append(overloads[name], "("+spelled(args))
			}
			return section.has(sig)
		})
		if len(overloads) > 0 {
			fmt.Fprintf(&out, "\n### %s\n\n| Name | Arguments |\n|---|---|\n%s", section.title, tableRows(overloads))
		}
	}
	return out.String()
}

// spelled writes "_int4,text)" as "int4[], text)".
func spelled(args string) string {
	names := strings.Split(strings.TrimSuffix(args, ")"), ",")
	for i, name := range names {
		if elem, isArray := strings.CutPrefix(name, "_"); isArray {
			names[i] = elem + "[]"
		}
	}
	return strings.Join(names, ", ") + ")"
}

// tableRows gives the names with the same overloads one row.
func tableRows(overloads map[string][]string) string {
	var order []string
	names := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(overloads)) {
		args := strings.Join(overloads[name], " ")
		if names[args] == nil {
			order = append(order, args)
		}
		names[args] = append(names[args], "`"+strings.ReplaceAll(name, "|", `\|`)+"`")
	}
	var rows strings.Builder
	for _, args := range order {
		fmt.Fprintf(&rows, "| %s | %s |\n", strings.Join(names[args], ", "), args)
	}
	return rows.String()
}
