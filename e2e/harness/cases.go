package harness

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// RunDir runs each .txt file beneath a folder as a parallel subtest, in a World of its own.
func RunDir(t *testing.T, dir string) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		runEntry(t, filepath.Join(dir, entry.Name()), entry)
	}
}

func runEntry(t *testing.T, path string, entry fs.DirEntry) {
	name, isCase := strings.CutSuffix(entry.Name(), ".txt")
	if !isCase && !entry.IsDir() {
		return
	}
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		if entry.IsDir() {
			RunDir(t, path)
			return
		}
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		RunScript(t, path, string(text))
	})
}

// RunScript runs the text of a case file. If a block names several sources, it runs once for each.
func RunScript(t *testing.T, name, text string) {
	blocks, err := parseScript(text)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	several := slices.IndexFunc(blocks, func(b block) bool { return (b.name == "source" || b.name == "native") && len(b.words) > 1 })
	if several < 0 {
		(&script{World: New(t), name: name}).run(blocks)
		return
	}
	for _, kind := range blocks[several].words {
		t.Run(kind, func(t *testing.T) { (&script{World: New(t), name: name, kind: kind}).run(blocks) })
	}
}

// RunScript runs the text of a case file in this World, whose sources may be the caller's own.
func (w *World) RunScript(name, text string) {
	blocks, err := parseScript(text)
	if err != nil {
		w.t.Fatalf("%s: %v", name, err)
	}
	(&script{World: w, name: name}).run(blocks)
}

type script struct {
	*World
	name string
	kind string // the source of this run, in a file that names several
	line int
}

func (s *script) errorf(format string, args ...any) {
	s.t.Errorf("\n%s:%d: %s", s.name, s.line, fmt.Sprintf(format, args...))
}

func (s *script) run(blocks []block) {
	for _, b := range blocks {
		s.line = b.line
		switch b.name {
		case "source":
			s.Load(s.source(b), b.text())
		case "native":
			s.Native(s.source(b), b.text())
		case "documents":
			s.documents(b)
		case "writable":
			s.Allow(cmp.Or(strings.Join(b.words, ""), "writable"))
		case "oracle":
			s.Exec(s.Oracle, b.text())
		case "pgweave":
			s.alone(b)
		case "statement":
			want, d := s.DiffOnce(b.text(), params(b)...)
			s.statement(b, want, d)
		case "query":
			s.query(b)
		case "queries", "statements":
			s.each(b)
		default:
			s.t.Fatalf("%s:%d: unknown directive %q", s.name, b.line, b.name)
		}
		if s.Proxy.Exited() {
			s.t.Fatalf("%s:%d: pgweave exited", s.name, b.line)
		}
	}
}

func (s *script) source(b block) Kind {
	if len(b.words) > 1 {
		return Kind(s.kind)
	}
	return Kind(strings.Join(b.words, ""))
}

func (s *script) documents(b block) {
	if len(b.words) == 0 {
		s.t.Fatalf("%s:%d: name the collection", s.name, b.line)
	}
	s.Documents(b.words[0], b.body...)
	if !slices.Contains(b.words[1:], "unimported") {
		s.Import(MongoDB, b.words[0])
	}
}

// alone runs statements on pgweave only.
func (s *script) alone(b block) {
	if len(b.sections) == 0 {
		s.Exec(s.Ours, b.text())
		return
	}
	answer := Run(s.Ours.PgConn(), b.text(), params(b), false)
	s.expect(b, answer, RulesFor(b.text(), answer.Columns).Ordered)
}

// each runs a block that has one query or statement on each line.
func (s *script) each(b block) {
	for _, line := range b.body {
		s.line++
		one := block{section: section{words: b.words, body: []string{line}}, sections: b.sections}
		if b.name == "queries" {
			s.query(one)
		} else {
			want, d := s.DiffOnce(line)
			s.statement(one, want, d)
		}
	}
}

func (s *script) statement(b block, want Result, d *Difference) {
	if d != nil {
		s.errorf("%s", d)
		return
	}
	s.expect(b, want, RulesFor(b.text(), want.Columns).Ordered)
}

func (s *script) query(b block) {
	q := Query{SQL: b.text(), Params: params(b)}
	options := map[string]*bool{"unordered": &q.Unordered, "approximate": &q.Approximate, "text": &q.TextOnly, "pgweave": &q.NoOracle}
	for _, word := range b.words {
		if options[word] == nil {
			s.t.Fatalf("%s:%d: unknown option %q", s.name, s.line, word)
		}
		*options[word] = true
	}
	want, d := s.Diff(q)
	if d != nil {
		s.errorf("%s", d)
		return
	}
	if q.NoOracle && len(b.sections) == 0 {
		s.errorf("a query without the oracle needs an expectation")
	}
	s.expect(b, want, !q.Unordered && RulesFor(q.SQL, want.Columns).Ordered)
}

func params(b block) []string {
	var values []string
	for _, section := range b.sections {
		if section.name == "params" {
			values = slices.Clone(section.body)
		}
	}
	for i, value := range values {
		if value == "NULL" {
			values[i] = Null
		}
	}
	return values
}

// expect checks a block's sections against the answer that both servers gave.
func (s *script) expect(b block, answer Result, ordered bool) {
	mayFail := false
	for _, want := range b.sections {
		if slices.ContainsFunc(want.words, isKind) && s.kind != "" && !slices.Contains(want.words, s.kind) {
			continue
		}
		var problem string
		switch want.name {
		case "params":
		case "rows":
			problem = expectRows(want, answer, ordered)
		case "error":
			mayFail, problem = true, expectError(want, answer)
		case "remote":
			problem = expectLines(want, s.Remote(b.text(), params(b)...))
		case "explain":
			problem = expectLines(want, s.Explain(b.text(), params(b)...))
		default:
			problem = "unknown section"
		}
		if problem != "" {
			s.errorf("%s\n---- %s: %s", b.text(), want.name, problem)
		}
	}
	// Two servers agree on a typo too. Data errors are what edge values are meant to raise.
	if code := answer.Code(); !mayFail && code != "" && !strings.HasPrefix(code, "22") {
		s.errorf("%s\nfails, but has no \"---- error\": %v", b.text(), answer.Err)
	}
}

func isKind(word string) bool {
	_, ok := kinds[Kind(word)]
	return ok
}

func expectRows(want section, answer Result, ordered bool) string {
	got, rows := answer.Lines(), slices.Clone(want.body)
	for i := range got {
		if got[i] == "" {
			got[i] = "(empty)"
		}
	}
	if !ordered {
		slices.Sort(got)
		slices.Sort(rows)
	}
	if answer.Err != nil || !slices.Equal(got, rows) || want.argument != "" && want.argument != answer.Header() {
		return "got " + answer.String()
	}
	return ""
}

func expectError(want section, answer Result) string {
	codes := slices.DeleteFunc(slices.Clone(want.words), isKind)
	if answer.Err == nil || len(codes) > 0 && !slices.Contains(codes, answer.Code()) {
		return "got " + answer.String()
	}
	return expectLines(section{words: []string{"contains"}, body: want.body}, []string{answer.Message()})
}

// expectLines compares whole lines, or looks for parts under "contains" and "lacks".
func expectLines(want section, got []string) string {
	text := strings.Join(got, "\n")
	contains, lacks := slices.Contains(want.words, "contains"), slices.Contains(want.words, "lacks")
	ok := !slices.ContainsFunc(want.body, func(part string) bool { return strings.Contains(text, part) == lacks })
	if !contains && !lacks {
		ok = slices.Equal(got, want.body)
	}
	if ok {
		return ""
	}
	return fmt.Sprintf("%s\n%s\ngot\n%s", strings.Join(want.words, " "), want.text(), text)
}
