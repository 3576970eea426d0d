package text

import (
	"regexp"
	"strings"

	"github.com/pgweave/pgweave/fdw/types"
)

// leadingName matches one part of a qualified name, with the blanks around it.
var leadingName = regexp.MustCompile(`^[ \t\n\r\f\v]*(?:"((?:[^"]|"")*)("?)|([A-Za-z_[:^ascii:]][\w$[:^ascii:]]*))[ \t\n\r\f\v]*`)

func parseIdent(s string, strict bool) ([]types.Value, error) {
	var names []types.Value
	for rest, more := s, true; more; {
		match := leadingName.FindStringSubmatch(rest)
		switch {
		case match != nil && match[3] != "":
			names = append(names, strings.Map(lowerASCII, match[3]))
		case match != nil && match[1] != "" && match[2] != "":
			names = append(names, strings.ReplaceAll(match[1], `""`, `"`))
		default:
			return nil, notAnIdentifier(s)
		}
		if rest, more = strings.CutPrefix(rest[len(match[0]):], "."); !more && rest != "" && strict {
			return nil, notAnIdentifier(s)
		}
	}
	return names, nil
}

func notAnIdentifier(s string) error {
	return invalidParameter(`string is not a valid identifier: "%s"`, s)
}

func lowerASCII(r rune) rune {
	if r >= 'A' && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}
