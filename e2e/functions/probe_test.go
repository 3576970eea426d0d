// Package functions_test compares every function, operator and cast with PostgreSQL:
// alone on edge values, and combined at random.
package functions_test

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// probe is a signature with actual types for its arguments.
type probe struct {
	name     string // of the function or operator
	sig      string
	argTypes []string
	// template is the call, with {0} and so on for its arguments.
	template string
	function *pgdef.Function // nil for operators and syntax
	volatile bool
}

func (p probe) String() string { return p.sig + " on " + strings.Join(p.argTypes, ",") }

func (p probe) kind() pgdef.FunctionKind {
	if p.function == nil {
		return pgdef.PlainFunction
	}
	return p.function.Kind
}

// zoned reports whether the client's time zone may matter.
func (p probe) zoned() bool {
	return strings.Contains(p.String(), "tz") || p.function != nil && p.function.Result == types.TimestampTZ
}

func (p probe) returnsSet() bool { return p.function != nil && p.function.ReturnsSet }

func (p probe) call(args []string) string {
	var pairs []string
	for i, arg := range args {
		pairs = append(pairs, placeholder(i), arg)
	}
	return strings.NewReplacer(pairs...).Replace(p.template)
}

func placeholder(i int) string { return fmt.Sprintf("{%d}", i) }

func typeName(name string) string {
	if name == "char" {
		return `"char"`
	}
	return name
}

func constant(value, of string) string {
	if value == harness.Null {
		return "NULL::" + typeName(of)
	}
	return harness.Literal(value) + "::" + typeName(of)
}

func (p probe) constants(row []string) []string {
	args := make([]string, len(row))
	for i, value := range row {
		args[i] = constant(value, p.argTypes[i])
	}
	return args
}

// syntaxTemplates spell the functions that stand for syntax.
var syntaxTemplates = map[string]string{
	plan.NullIf.Sig:    "nullif({0}, {1})",
	plan.Greatest.Sig:  "greatest({0}, {1})",
	plan.Least.Sig:     "least({0}, {1})",
	plan.Subscript.Sig: "({0})[{1}]",
	plan.Slice.Sig:     "({0})[{1}:{2}]",
}

var syntaxSignatures = slices.Sorted(maps.Keys(syntaxTemplates))

// functionOf finds a function, or gives nil for an operator.
func functionOf(sig string) *pgdef.Function {
	name, _, _ := strings.Cut(sig, "(")
	for _, f := range pgdef.FunctionsNamed(pgdef.CatalogSchema, name) {
		if f.Sig == sig {
			return f
		}
	}
	return nil
}

// probesOf gives a signature's probes, or none if SQL cannot call it on edge values.
func probesOf(sig string) []probe {
	name, list, _ := strings.Cut(strings.TrimSuffix(sig, ")"), "(")
	declared := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	base := probe{name: name, sig: sig, template: syntaxTemplates[sig], function: functionOf(sig)}
	if base.function != nil {
		base.volatile = base.function.Volatility == plan.Volatile || len(declared) == 0 && base.function.Volatility == plan.Stable
	} else if base.template == "" && pgdef.FuncBySig(sig) == nil {
		return nil
	}
	if strings.HasSuffix(sig, "any)") && (base.function == nil || base.function.Variadic && !base.function.Hypothetical) {
		declared = append(declared, "any")
	}
	if strings.Contains(name, "_to_record") {
		base.template = "(SELECT json_agg(r)::text FROM " + name + "({0}) AS r(a text, b jsonb, aa numeric))"
		base.function = nil
	} else if base.template == "" {
		base.template = base.spell(declared)
	}
	var probes []probe
	for variant := 0; ; variant++ {
		p, isNew := base, variant == 0
		for _, of := range declared {
			if choices := standIns[of]; choices != nil {
				of, isNew = choices[variant%len(choices)], isNew || variant < len(choices)
			}
			if edges[of] == nil {
				return nil
			}
			p.argTypes = append(p.argTypes, of)
		}
		if !isNew {
			return probes
		}
		probes = append(probes, p)
	}
}

func (p probe) spell(declared []string) string {
	args := make([]string, len(declared))
	for i, of := range declared {
		if args[i] = placeholder(i); of == "record" {
			args[i] = "ROW(" + args[i] + ", 'x'::text)"
		}
	}
	if p.function == nil {
		return "(" + strings.Join(slices.Insert(args, len(args)-1, p.name), " ") + ")"
	}
	name := pgx.Identifier{p.function.Schema, p.function.Name}.Sanitize()
	switch {
	case p.function.Variadic && declared[len(args)-1] != "any":
		args[len(args)-1] = "VARIADIC " + args[len(args)-1]
	case p.function.Hypothetical:
		return name + "({0}) WITHIN GROUP (ORDER BY {1})"
	case p.function.OrderedSet:
		last := len(args) - 1
		return name + "(" + strings.Join(args[:last], ", ") + ") WITHIN GROUP (ORDER BY " + args[last] + ")"
	case p.kind() == pgdef.AggregateFunction && len(args) == 0:
		return name + "(*)"
	}
	return name + "(" + strings.Join(args, ", ") + ")"
}

// targets are the types with modifiers that casts are tried to, by the type they are made from.
var targets = map[string]string{
	"numeric": "numeric(5,2) numeric(38,10) numeric(3,-2) numeric(50,20)", "float8": "numeric(10,3)", "int8": "numeric(10,2)",
	"text": "varchar(3) char(4) numeric(4,1)", "timestamp": "timestamp(0)", "timestamptz": "timestamptz(3)", "time": "time(0)",
	"timetz": "timetz(1)", "interval": "interval(2)", "_int4": "_text _numeric", "_text": "_int4 varchar(1)[]",
}

// syntaxProbes covers what has no signature: comparisons and casts.
func syntaxProbes() []probe {
	var probes []probe
	add := func(name, template string, argTypes ...string) {
		probes = append(probes, probe{name: name, sig: name, template: template, argTypes: argTypes})
	}
	for from := range edges {
		for _, op := range []plan.CompareOp{plan.Eq, plan.Ne, plan.Lt, plan.Le, plan.Gt, plan.Ge, plan.Distinct} {
			if from != "json" && from != "jsonpath" {
				add(string(op), "({0} "+string(op)+" {1})", from, from)
			}
		}
		bare, _, _ := strings.Cut(from, "(")
		source, _ := types.ByName(bare)
		casts := strings.Fields(targets[bare])
		for to := range edges {
			if target, ok := types.ByName(to); ok && to != from && (pgdef.CastBetween(source, target) != nil || from == "text" || to == "text") {
				casts = append(casts, typeName(to))
			}
		}
		for _, to := range casts {
			add("::"+to, "({0})::"+to, from)
		}
	}
	slices.SortFunc(probes, func(a, b probe) int { return cmp.Compare(a.String(), b.String()) })
	return probes
}

// choices are the values that an argument is tried with, NULL apart.
func (p probe) choices(argument int) []string {
	for _, parameter := range parameters {
		if (parameter.argument == argument || parameter.argument == -1) &&
			slices.Contains(strings.Fields(parameter.functions), p.name) && slices.Contains(strings.Fields(parameter.types), p.argTypes[argument]) {
			return parameter.values
		}
	}
	if slices.Contains(picksOne, p.name) {
		return slices.DeleteFunc(slices.Clone(edges[p.argTypes[argument]]), func(v string) bool { return slices.Contains(twins, v) })
	}
	return edges[p.argTypes[argument]]
}

// rows gives every combination of arguments that a source can store, or a fixed sample if there are more than
// limit. It adds a row with NULL for each argument, and one with NULL for all.
func (p probe) rows(kind harness.Kind, limit int) [][]string {
	combinations, seed := 1, fnv.New64a()
	lists := make([][]string, len(p.argTypes))
	for i := range lists {
		lists[i] = slices.DeleteFunc(slices.Clone(p.choices(i)), func(v string) bool { return !storable(kind, p.argTypes[i], v) })
		combinations *= len(lists[i])
		fmt.Fprint(seed, lists[i])
	}
	if combinations == 0 {
		return nil
	}
	random := rand.New(rand.NewPCG(seed.Sum64(), 0))
	var rows [][]string
	for n := range min(combinations, limit) {
		if combinations > limit {
			n = random.IntN(combinations)
		}
		row := make([]string, len(lists))
		for i, list := range lists {
			row[i], n = list[n%len(list)], n/len(list)
		}
		rows = append(rows, row)
	}
	for i := range lists {
		rows = append(rows, slices.Replace(slices.Clone(rows[random.IntN(min(combinations, limit))]), i, i+1, harness.Null))
	}
	return append(rows, slices.Repeat([]string{harness.Null}, len(lists)))
}
