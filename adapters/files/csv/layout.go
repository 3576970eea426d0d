package csv

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	headBytes = 64 << 10
	// maxTitleRows is how far down a header is looked for.
	maxTitleRows = 50
	delimiters   = ",;\t|"
)

// layout is what the start of a file shows.
type layout struct {
	dialect
	lineEnd    string
	headerLine int64 // 0 if there is no header
	titles     bool  // rows above the header are left out
	openEnded  bool  // the header ends with a delimiter
	fields     []string
	rows       []row // the first few below the header
}

// row is a record that is not empty.
type row struct {
	fields     []string
	line       int64
	start, end int
	afterGap   bool
}

// filled counts the fields up to the last that has a value.
func (r row) filled() int {
	n := len(r.fields)
	for n > 0 && strings.TrimSpace(r.fields[n-1]) == "" {
		n--
	}
	return n
}

func (d dialect) rows(head []byte, line int64, limit int) (rows []row) {
	gap := false
	for r := d.records(bytes.Clone(head), line); r.more() && len(rows) < limit; {
		next := row{line: r.line, start: r.at, afterGap: gap}
		err := r.next()
		if gap = r.empty(next.start); gap || err != nil && len(rows) > 0 {
			continue
		}
		next.fields, next.end = make([]string, len(r.cells)), r.at
		for i, cell := range r.cells {
			next.fields[i] = r.text(cell)
		}
		rows = append(rows, next)
	}
	return rows
}

// names gives a header's fields as distinct names.
func (r row) names() []string {
	names, taken := make([]string, len(r.fields)), map[string]bool{}
	for i, field := range r.fields {
		base := cmp.Or(strings.TrimSpace(field), numbered(i))
		names[i] = base
		for n := 1; taken[names[i]]; n++ {
			names[i] = base + "_" + strconv.Itoa(n)
		}
		taken[names[i]] = true
	}
	return names
}

func numbered(field int) string { return "column" + strconv.Itoa(field+1) }

// A candidate is one way to read the start of a file.
type candidate struct {
	dialect
	rows   []row
	header int // among rows
	found  int // the table's columns that the header names
	width  int // the usual number of fields
	agree  int // rows of that width
}

func newCandidate(d dialect, head []byte, line int64, columns []plan.TableColumn) candidate {
	c := candidate{dialect: d, rows: d.rows(head, line, 2*maxTitleRows)}
	counts := map[int]int{}
	for i, r := range c.rows {
		if counts[len(r.fields)]++; counts[len(r.fields)] > c.agree || counts[len(r.fields)] == c.agree && len(r.fields) > c.width {
			c.width, c.agree = len(r.fields), counts[len(r.fields)]
		}
		if i < maxTitleRows && c.found < len(columns) {
			named := slices.DeleteFunc(r.names(), func(name string) bool { return !slices.Contains(r.fields, name) && strings.HasPrefix(name, "column") })
			if _, found := format.Match(columns, named); found > c.found {
				c.header, c.found = i, found
			}
		}
	}
	if c.found == 0 {
		c.header = c.belowTitles()
	}
	return c
}

// belowTitles finds the first row that is about as full as the table, if that has names and no values.
func (c candidate) belowTitles() int {
	full := 0
	for _, r := range c.rows {
		if len(r.fields) == c.width {
			full = max(full, r.filled())
		}
	}
	for i, r := range c.rows[:min(len(c.rows), maxTitleRows)] {
		beforeGap := i+1 < len(c.rows) && c.rows[i+1].afterGap
		if 2*r.filled() > full && (r.filled() >= full || !beforeGap) {
			if len(r.fields) == c.width && !slices.ContainsFunc(r.fields, isValue) {
				return i
			}
			break
		}
	}
	return 0
}

func isValue(field string) bool {
	var g format.Guess
	g.Observe(field)
	return g.Type() != 0 && g.Type() != types.Text
}

// better prefers the header that names more columns, then a header that is cut as the rows are.
func (c candidate) better(other candidate) bool {
	score := func(c candidate) []int {
		if c.width < 2 {
			return []int{c.found, 0, 0, 0}
		}
		if len(c.rows[c.header].fields) != c.width {
			return []int{c.found, 0, 0, 1}
		}
		return []int{c.found, c.agree, -c.header, c.width}
	}
	return slices.Compare(score(c), score(other)) > 0
}

var (
	separatorLine = regexp.MustCompile(`^"?sep=([^"\r\n])"?(\r\n?|\n)`)
	anyLine       = regexp.MustCompile(`^[^\r\n]*(\r\n?|\n|$)`)
)

// readLayout leaves text at the first row of data. With columns, it looks for their names.
func readLayout(text *format.Text, options plan.Options, columns []plan.TableColumn) (*layout, error) {
	for skip, _ := strconv.Atoi(options[SkipOption]); skip > 0; skip-- {
		head, _, err := text.Peek(headBytes)
		if err != nil {
			return nil, err
		} else if len(head) == 0 {
			break
		}
		text.Skip(len(anyLine.Find(head)))
	}
	head, all, err := text.Peek(headBytes)
	for size := 2 * headBytes; err == nil && !all && size <= 16<<20 && (dialect{delimiter: ','}).whole(head) < len(head)/2; size *= 2 {
		head, all, err = text.Peek(size)
	}
	if err != nil {
		return nil, err
	}
	choices := cmp.Or(options[DelimiterOption], delimiters)
	if named := separatorLine.FindSubmatch(head); named != nil && len(named[1]) == 1 {
		choices, head = string(named[1]), head[len(named[0]):]
		text.Skip(len(named[0]))
	} else if text.Own() {
		choices = string(delimiterOf(text.File, options))
	}
	if options[HeaderOption] == "false" {
		columns = nil
	}
	var best candidate
	for i := range len(choices) {
		d, sample := dialect{delimiter: choices[i], null: options[NullOption]}, head
		if !all {
			sample = head[:d.whole(head)]
		}
		if c := newCandidate(d, sample, text.Line, columns); i == 0 || c.better(best) {
			best = c
		}
	}
	if !all {
		head = head[:best.whole(head)]
	}
	return best.settle(text, head, options)
}

func (c candidate) settle(text *format.Text, head []byte, options plan.Options) (*layout, error) {
	l := &layout{dialect: c.dialect, lineEnd: "\n"}
	if len(c.rows) == 0 {
		return l, nil
	}
	if text.Own() || options[SkipOption] != "" || options[HeaderOption] == "false" {
		c.header = 0
	}
	first := c.rows[c.header]
	raw := head[first.start:first.end]
	if bytes.HasSuffix(raw, []byte("\r\n")) {
		l.lineEnd = "\r\n"
	}
	if marks := bytes.Count(raw, []byte{c.delimiter}); marks > 0 && marks == bytes.Count(raw, []byte{c.delimiter, ' '}) && !text.Own() {
		l.padded = true
	}
	l.rows = l.dialect.rows(head[first.start:], first.line, headBytes)
	if options[HeaderOption] == "false" {
		l.fields = row{fields: make([]string, len(l.rows[0].fields))}.names()
		return l, nil
	}
	l.openEnded = l.rows[0].filled() < len(l.rows[0].fields)
	l.fields, l.rows, l.headerLine, l.titles = l.rows[0].names(), l.rows[1:], first.line, c.header > 0
	for i, name := range l.fields {
		if _, err := (format.Style{}).Parse(types.Text.Type(), name); err != nil {
			return nil, (&format.Fault{File: text.Name, Line: first.line, Column: strconv.Itoa(i + 1), Cause: err}).Report()
		}
	}
	text.Skip(first.end)
	return l, nil
}

// delimiterOf is the delimiter of a new file.
func delimiterOf(file format.File, options plan.Options) byte {
	if name, _ := format.Compression(file.Name); strings.HasSuffix(strings.ToLower(name), ".tsv") {
		return cmp.Or(options[DelimiterOption], "\t")[0]
	}
	return cmp.Or(options[DelimiterOption], ",")[0]
}

// places finds the table's columns among the fields.
func (l *layout) places(file format.File, table format.Table) ([]int, error) {
	places, found := format.Match(table.Columns, l.fields)
	header := table.Options[HeaderOption]
	switch {
	case len(l.fields) == 0:
		return places, nil
	case found < len(places) && header == "false", found == 0 && header == "true":
		if len(l.fields) != len(places) {
			return nil, types.Errorf(pgerrcode.BadCopyFileFormat, "file %q has %d columns, and table %q has %d", file.Name, len(l.fields), table.Name, len(places))
		}
		for i := range places {
			places[i] = i
		}
	case found == 0 && len(places) > 0:
		return nil, types.Errorf(pgerrcode.BadCopyFileFormat, "file %q has no header that names a column of table %q", file.Name, table.Name).
			WithDetail("Line %d has: %.500s.", l.headerLine, strings.Join(l.fields, ", ")).
			WithHint("To take the columns in order, set the table's option %s: 'true' skips that line, and 'false' reads it as a row.", HeaderOption)
	}
	return places, table.CheckPlaces(file, places, l.fields)
}

// styles gives the style of each column: by the options, else by its own first values, else by those of the others.
func (l *layout) styles(env *types.Env, table format.Table, places []int) []format.Style {
	guesses := make([]format.Guess, len(places))
	var all format.Guess
	for i, place := range places {
		if oid := table.Columns[i].Type.OID; place >= 0 && (format.IsNumber(oid) || format.IsDated(oid)) {
			for _, r := range l.rows {
				if len(r.fields) == len(l.fields) {
					var one format.Guess
					one.Observe(r.fields[place])
					guesses[i] |= one.Marks()
				}
			}
			all |= guesses[i]
		}
	}
	styles := make([]format.Style, len(places))
	for i, own := range guesses {
		styles[i] = format.Style{
			Env: env, BlankIsNull: true, KeepZeros: table.Options[ZerosOption] == "keep",
			Decimal:   cmp.Or((table.Options[DecimalOption] + "\x00")[0], own.Decimal(), all.Decimal()),
			DateOrder: cmp.Or(table.Options[format.DateOrderOption], own.DateOrder(), all.DateOrder()),
		}
	}
	return styles
}

// column names a field for an error.
func (l *layout) column(field int) string {
	if field < len(l.fields) {
		return fmt.Sprintf("%q", fdw.Clip(l.fields[field]))
	}
	return strconv.Itoa(field + 1)
}
