package pattern

import (
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/text"
)

func defineLike(t kernel.Table) {
	for prefix, want := range map[string]bool{"": true, "!": false} {
		t.Define(prefix+"~~", likeKernel(unchanged[string], want), append(subjects, "name,text")...)
		t.Define(prefix+"~~*", likeKernel(strings.ToLower, want), subjects...)
		t.Define(prefix+"~~*", likeKernel(func(s string) string { return strings.ToLower(inCollationC(s)) }, want), "name,text")
		t.Define(prefix+"~~", likeKernel(text.FromLatin1, want), "bytea,bytea")
	}
	t.Define("like_escape", kernel.Of2(withBackslashes), "text,text")
	t.Define("like_escape", kernel.Of2(func(pattern, escape []byte) ([]byte, error) {
		s, err := withBackslashes(text.FromLatin1(pattern), text.FromLatin1(escape))
		out := make([]byte, 0, len(s))
		for _, r := range s {
			out = append(out, byte(r))
		}
		return out, err
	}), "bytea,bytea")
}

func likeKernel[S any](prepare func(S) string, want bool) kernel.Kernel {
	return caching(compileLike, func(c *cache[*like]) kernel.Kernel {
		return kernel.Of2(func(s, pattern S) (bool, error) {
			l, err := c.get(prepare(pattern), "")
			if err != nil {
				return false, err
			}
			matches := l.matches(prepare(s))
			if matches && l.dangling {
				return false, types.Errorf(pgerrcode.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
			}
			return matches == want, nil
		})
	})
}

// like is a pattern cut at each %.
type like struct {
	parts []likePart
	// dangling means that the pattern ends with its escape character. That is an error
	// only for a text that gets so far, which is what parts then match.
	dangling bool
}

// likePart is literal texts, with one _ between each and the next.
type likePart []string

func compileLike(_ *kernel.Site, pattern, _ string) (*like, error) {
	l := &like{}
	var part likePart
	var literal strings.Builder
	cut := func(wildcard rune) {
		part = append(part, literal.String())
		literal.Reset()
		if wildcard == '%' {
			l.parts, part = append(l.parts, part), nil
		}
	}
	// Within a run of wildcards that has a %, the text need only be long enough for its _.
	afterPercent, consumed := false, false
	for _, r := range pattern {
		switch {
		case l.dangling || !strings.ContainsRune(`\%_`, r):
			literal.WriteRune(r)
			l.dangling, afterPercent, consumed = false, false, false
		case r == '\\':
			l.dangling = true
		default:
			cut(r)
			afterPercent, consumed = afterPercent || r == '%', consumed || afterPercent && r == '_'
		}
	}
	if l.dangling {
		if !consumed {
			cut('_')
		}
		cut('%')
	}
	cut('%')
	return l, nil
}

func (l *like) matches(s string) bool {
	s, ok := l.parts[0].cutPrefix(s)
	last := len(l.parts) - 1
	if !ok || last == 0 {
		return ok && s == ""
	}
	for _, part := range l.parts[1:last] {
		if s, ok = part.cutThrough(s); !ok {
			return false
		}
	}
	return l.parts[last].isSuffix(s)
}

func (p likePart) cutPrefix(s string) (rest string, ok bool) {
	for i, literal := range p {
		if i > 0 {
			if s == "" {
				return "", false
			}
			s = s[text.Offset(s, 1):]
		}
		if s, ok = strings.CutPrefix(s, literal); !ok {
			break
		}
	}
	return s, ok
}

// cutThrough drops everything up to the end of the first occurrence of p.
func (p likePart) cutThrough(s string) (rest string, ok bool) {
	for {
		i := strings.Index(s, p[0])
		if i < 0 {
			return "", false
		}
		s = s[i:]
		if rest, ok = p.cutPrefix(s); ok || s == "" {
			return rest, ok
		}
		s = s[text.Offset(s, 1):]
	}
}

func (p likePart) isSuffix(s string) bool {
	for i := len(p) - 1; i > 0; i-- {
		before, ok := strings.CutSuffix(s, p[i])
		if !ok || before == "" {
			return false
		}
		_, size := utf8.DecodeLastRuneInString(before)
		s = before[:len(before)-size]
	}
	return strings.HasSuffix(s, p[0])
}

// withBackslashes rewrites a LIKE pattern to use the default escape character.
func withBackslashes(pattern, escapeClause string) (string, error) {
	escape, err := escapeCharacter(escapeClause)
	var out strings.Builder
	escaped := false
	for _, r := range pattern {
		switch {
		case r == escape && !escaped:
			out.WriteByte('\\')
		case r == '\\' && !escaped:
			out.WriteString(`\\`)
		default:
			out.WriteRune(r)
		}
		escaped = r == escape && !escaped
	}
	return out.String(), err
}
