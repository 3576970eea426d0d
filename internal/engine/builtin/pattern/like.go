package pattern

import (
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/like"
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

func compileLike(_ *kernel.Site, pattern, _ string) (*like.Pattern, error) {
	return like.Compile(pattern), nil
}

func likeKernel[S any](prepare func(S) string, want bool) kernel.Kernel {
	return caching(compileLike, func(c *cache[*like.Pattern]) kernel.Kernel {
		return kernel.Of2(func(s, pattern S) (bool, error) {
			l, err := c.get(prepare(pattern), "")
			if err != nil {
				return false, err
			}
			matches := l.Matches(prepare(s))
			if matches && l.Dangling {
				return false, types.Errorf(pgerrcode.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
			}
			return matches == want, nil
		})
	})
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
