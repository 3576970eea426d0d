package pattern

import (
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineSimilar(t kernel.Table) {
	t.Define("similar_to_escape", kernel.Of2(similarToRegexp), "text,text")
	t.Define("similar_to_escape", kernel.Of1(func(pattern string) (string, error) { return similarToRegexp(pattern, `\`) }), "text")
	t.Define("substring", caching(compileRegexp, func(c *cache[*regexp]) kernel.Kernel {
		return kernel.Of3(func(s, similar, escape string) (types.Value, error) {
			pattern, err := similarToRegexp(similar, escape)
			if err != nil {
				return nil, err
			}
			re, err := c.get(pattern, "")
			if err != nil {
				return nil, err
			}
			return substring(call{re: re, s: s})
		})
	}), "text,text,text")
}

var similarSymbols = map[rune]string{'%': ".*", '_': ".", '(': "(?:", '\\': `\\`, '.': `\.`, '^': `\^`, '$': `\$`}

// similarToRegexp translates the pattern of SIMILAR TO. Two escaped double quotes mark
// the part that substring returns; what comes before them matches as little as it can.
func similarToRegexp(pattern, escapeClause string) (string, error) {
	escape, err := escapeCharacter(escapeClause)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	var class bracketTracker
	markers, escaped := []string{"){1,1}?(", "){1,1}(?:"}, false
	for _, r := range pattern {
		piece := string(r)
		switch {
		case escaped && r == '"' && class.depth == 0:
			if len(markers) == 0 {
				return "", types.Errorf(pgerrcode.InvalidUseOfEscapeCharacter,
					"SQL regular expression may not contain more than two escape-double-quote separators")
			}
			piece, markers = markers[0], markers[1:]
		case escaped:
			piece, class.hasMember = `\`+piece, true
		case r == escape:
			piece = ""
		case class.depth > 0 || r == '[':
			class.see(r)
			piece = strings.ReplaceAll(piece, `\`, `\\`)
		case similarSymbols[r] != "":
			piece = similarSymbols[r]
		}
		out.WriteString(piece)
		escaped = r == escape && !escaped
	}
	return "^(?:" + out.String() + ")$", nil
}

// bracketTracker finds the end of a bracket expression, in which a leading ] is a member.
type bracketTracker struct {
	depth              int
	negated, hasMember bool
}

func (b *bracketTracker) see(r rune) {
	switch {
	case r == '[':
		*b = bracketTracker{depth: b.depth + 1, hasMember: b.depth > 0}
	case r == ']' && b.hasMember:
		b.depth--
	case r == '^' && !b.negated:
		b.negated = true
	default:
		b.hasMember = true
	}
}
