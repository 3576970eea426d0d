// Package like matches the patterns of LIKE.
package like

import (
	"strings"
	"unicode/utf8"
)

// Pattern is a pattern cut at each %.
type Pattern struct {
	parts []part
	// Dangling means that the pattern ends with its escape character. That is an error
	// only for a text that gets so far, which is what parts then match.
	Dangling bool
}

// part is literal texts, with one _ between each and the next.
type part []string

// Compile reads a pattern whose escape character is the backslash.
func Compile(pattern string) *Pattern {
	l := &Pattern{}
	var current part
	var literal strings.Builder
	cut := func(wildcard rune) {
		current = append(current, literal.String())
		literal.Reset()
		if wildcard == '%' {
			l.parts, current = append(l.parts, current), nil
		}
	}
	// Within a run of wildcards that has a %, the text need only be long enough for its _.
	afterPercent, consumed := false, false
	for _, r := range pattern {
		switch {
		case l.Dangling || !strings.ContainsRune(`\%_`, r):
			literal.WriteRune(r)
			l.Dangling, afterPercent, consumed = false, false, false
		case r == '\\':
			l.Dangling = true
		default:
			cut(r)
			afterPercent, consumed = afterPercent || r == '%', consumed || afterPercent && r == '_'
		}
	}
	if l.Dangling {
		if !consumed {
			cut('_')
		}
		cut('%')
	}
	cut('%')
	return l
}

// Prefix is the text that every match begins with.
func (l *Pattern) Prefix() string { return l.parts[0][0] }

// Matches applies the pattern.
func (l *Pattern) Matches(s string) bool {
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

func (p part) cutPrefix(s string) (rest string, ok bool) {
	for i, literal := range p {
		if i > 0 {
			if s == "" {
				return "", false
			}
			s = afterFirst(s)
		}
		if s, ok = strings.CutPrefix(s, literal); !ok {
			break
		}
	}
	return s, ok
}

// cutThrough drops everything up to the end of the first occurrence of p.
func (p part) cutThrough(s string) (rest string, ok bool) {
	for {
		i := strings.Index(s, p[0])
		if i < 0 {
			return "", false
		}
		s = s[i:]
		if rest, ok = p.cutPrefix(s); ok || s == "" {
			return rest, ok
		}
		s = afterFirst(s)
	}
}

func (p part) isSuffix(s string) bool {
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

func afterFirst(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	return s[size:]
}
