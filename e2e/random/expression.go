package random

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/pgweave/pgweave/e2e/harness"
)

// generator makes one case.
type generator struct {
	*rand.Rand
	tables []table
	// rich lets it use more than the plain grammar.
	rich    bool
	aliases int
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) among(choices string) string { return pick(g.Rand, list(choices)) }

func (g *generator) sometimes(n int, text func() string) string {
	if g.oneIn(n) {
		return text()
	}
	return ""
}

func repeat[T any](n int, one func() T) []T {
	all := make([]T, n)
	for i := range all {
		all[i] = one()
	}
	return all
}

// scope is what an expression can see.
type scope struct {
	columns []term
	// identity tells all rows apart, where that is known.
	identity []string
	// nesting is how deep subqueries may go from here.
	nesting int
}

func (s scope) flat() scope { return scope{columns: s.columns, identity: s.identity} }

// term is an expression with its sort.
type term struct {
	sort sort
	sql  string
}

func (g *generator) anySort(in scope) sort {
	for {
		s := pick(g.Rand, commonSorts)
		if g.oneIn(20) || slices.ContainsFunc(in.columns, func(c term) bool { return c.sort == s }) {
			return s
		}
	}
}

func (g *generator) constant(of sort) string {
	var values []string
	for _, c := range columns {
		if c.sort == of {
			values = append(values, c.values...)
		}
	}
	if g.oneIn(25) {
		return "(NULL::" + sorts[of].pg + ")"
	}
	return "(" + harness.Literal(pick(g.Rand, values)) + "::" + sorts[of].pg + ")"
}

func (g *generator) column(in scope, of sort) string {
	candidates := slices.DeleteFunc(slices.Clone(in.columns), func(c term) bool { return c.sort != of })
	if len(candidates) == 0 {
		return g.constant(of)
	}
	return pick(g.Rand, candidates).sql
}

func (g *generator) expr(in scope, of sort, depth int) string {
	if depth > 0 && in.nesting > 0 && g.oneIn(4) {
		return g.subquery(in, of)
	}
	switch {
	case of == "bool" && depth >= 0 && !g.oneIn(12):
	case depth > 0 && !g.oneIn(3) && (g.rich || g.oneIn(2)):
	case g.oneIn(5):
		return g.constant(of)
	default:
		return g.column(in, of)
	}
	return g.compound(in, of, depth-1)
}

func (g *generator) compound(in scope, of sort, depth int) string {
	rules := plain
	if g.rich && g.oneIn(2) {
		rules = rich
	}
	production := g.production(rules, of)
	if folding.MatchString(production) {
		production += map[sort]string{"text": "::text", "char": "::char(4)", "num": " + 0", "stamp": " + interval '0'"}[of]
	}
	return "(" + g.expand(production, in, of, depth, nil) + ")"
}

// folding matches the forms that PostgreSQL may fold into one branch, and then describes with that branch's modifier.
var folding = regexp.MustCompile(`^(CASE|coalesce)`)

// production picks from a sort's own productions, or less often from those for every sort.
func (g *generator) production(rules grammar, of sort) string {
	if rules[of] == nil || rules["T"] != nil && g.oneIn(5) {
		return pick(g.Rand, rules["T"])
	}
	return pick(g.Rand, rules[of])
}

var placeholder = regexp.MustCompile(`\{([A-Za-z]{3,}|[TA]|op)(\.col|\.const)?(#\d)?\}`)

// expand fills in a production. The placeholders in given have their text already.
func (g *generator) expand(production string, in scope, own sort, depth int, given map[string]string) string {
	other, known := g.anySort(in), map[string]string{}
	maps.Copy(known, given)
	return placeholder.ReplaceAllStringFunc(production, func(whole string) string {
		text, ok := known[whole]
		if ok {
			return text
		}
		parts := placeholder.FindStringSubmatch(whole)
		of := sort(parts[1])
		if generic, ok := map[sort]sort{"T": own, "A": other}[of]; ok {
			of = generic
		}
		switch {
		case vocabulary[parts[1]] != nil:
			text = pick(g.Rand, vocabulary[parts[1]])
		case parts[2] == ".col":
			text = g.column(in, of)
		case parts[2] == ".const":
			text = g.constant(of)
		case parts[3] != "":
			text = g.expr(in.flat(), of, depth)
			known[whole] = text
		default:
			text = g.expr(in, of, depth)
		}
		return text
	})
}

// canonical spells equal values alike. A column of a table with a declared scale already does.
func canonical(t term) string {
	if format := sorts[t.sort].canonical; format != "" && !oneSpelling.MatchString(t.sql) {
		return fmt.Sprintf(format, t.sql)
	}
	return t.sql
}

var oneSpelling = regexp.MustCompile(`^t\d+\.(price|huge|f)$`)

// aggregate makes a call of an aggregate, over a window or else a group.
func (g *generator) aggregate(in scope, of sort, over string) string {
	in = in.flat()
	given := map[string]string{
		"{over}":   over,
		"{filter}": g.sometimes(5, func() string { return " FILTER (WHERE " + g.expr(in, "bool", 0) + ")" }),
	}
	if given["{distinct}"] = ""; over == "" && g.oneIn(4) {
		given["{distinct}"] = "DISTINCT "
	}
	production := g.production(aggregates, of)
	if over == "" && g.rich && g.oneIn(5) {
		production = g.production(orderedAggregates, of)
	} else if strings.HasPrefix(production, "m") && (of == "bool" || of == "json") {
		production = pick(g.Rand, aggregates[of]) // these have no min or max
	}
	call := "(" + g.expand(production, in, of, g.IntN(2), given) + ")"
	if strings.HasPrefix(production, "sum") || strings.HasPrefix(production, "avg") {
		return call
	}
	return canonical(term{of, call})
}

func (g *generator) direction() string {
	return g.among(" |  |  DESC |  NULLS FIRST |  DESC NULLS LAST")
}

func (g *generator) window(in scope, of sort) string {
	in = in.flat()
	key := func() string { return g.expr(in, g.anySort(in), g.IntN(2)) }
	over := " OVER (" + g.sometimes(2, func() string { return "PARTITION BY " + key() })
	switch way := g.IntN(6); {
	case way == 0:
		return g.aggregate(in, of, over+")")
	case way == 1:
		by := pick(g.Rand, ranges)
		return g.aggregate(in, of, over+" ORDER BY "+g.expand(by.key, in, of, 0, nil)+g.direction()+g.frame("RANGE", by.offset)+")")
	case way <= 3 && in.identity != nil:
		over += " ORDER BY " + key() + g.direction() + ", " + strings.Join(in.identity, ", ") + g.frame("ROWS", g.among("1 | 2")) + ")"
		if way == 2 {
			return g.aggregate(in, of, over)
		}
		return g.expand(g.production(positions, of), in, of, 1, map[string]string{"{over}": over})
	case rankings[of] != nil:
		return strings.Replace(pick(g.Rand, rankings[of]), "{over}", over+" ORDER BY "+key()+g.direction()+")", 1)
	}
	return g.aggregate(in, of, over+" ORDER BY "+key()+g.direction()+g.frame("GROUPS", "1")+")")
}

func (g *generator) frame(mode, offset string) string {
	if g.oneIn(4) {
		return ""
	}
	bounds := []string{"UNBOUNDED PRECEDING", offset + " PRECEDING", "CURRENT ROW", offset + " FOLLOWING", "UNBOUNDED FOLLOWING"}
	start := g.IntN(4)
	end := max(start, 1+g.IntN(4))
	return fmt.Sprintf(" %s BETWEEN %s AND %s%s", mode, bounds[start], bounds[end],
		g.sometimes(4, func() string { return " EXCLUDE " + g.among("CURRENT ROW | GROUP | TIES") }))
}
