package format

import (
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/numbers"
)

// numberScanner collects the sign and the digits that a text has at the places of a template.
type numberScanner struct {
	*numberTemplate
	rest string
	// number is a sign, or a blank until one is found, and then digits and the point.
	number        []byte
	count, scale  int // of all digits, and of those after the point
	pointWasFound bool
}

func toNumber(site *kernel.Site, t *numberTemplate, text string) (types.Value, error) {
	switch {
	case len(t.items) == 0:
		return nil, nil
	case t.scientific:
		return nil, types.Errorf(pgerrcode.FeatureNotSupported, `"EEEE" not supported for input`)
	case t.roman:
		return nil, types.Errorf(pgerrcode.FeatureNotSupported, `"RN" not supported for input`)
	}
	s := numberScanner{numberTemplate: t, rest: text, number: append(make([]byte, 0, 32), ' ')}
	for i := 0; i < len(t.items) && s.rest != ""; i++ {
		s.read(t.items[i].keyword)
	}
	d, err := types.ParseText(site.Env, types.NumericOf(t.whole+t.shift+s.scale, s.scale), strings.TrimSuffix(string(s.number), "."))
	if err != nil || !t.shifts {
		return d, err
	}
	factor, err := numbers.Kernels["power(numeric,numeric)"].Call(site, apd.New(10, 0), apd.New(int64(-t.shift), 0))
	if err != nil {
		return nil, err
	}
	return numbers.Mul(d.(types.Decimal), factor.(types.Decimal))
}

func (s *numberScanner) read(keyword string) {
	switch keyword {
	case "":
		_, s.rest = cutCharacter(s.rest)
	case "9", "0", ".":
		s.readPlace(keyword != ".")
		_, s.rest = cutCharacter(s.rest)
	case ",":
		if !s.fill {
			s.rest = strings.TrimPrefix(s.rest, ",")
		}
	case "L":
		s.skipDecoration()
	case "TH":
		if !s.point {
			s.skipDecoration()
			s.skipDecoration()
		}
	case "MI", "PL", "SG":
		if c := s.rest[0]; c == '-' && keyword != "PL" || c == '+' && keyword != "MI" {
			s.number[0], s.rest = c, s.rest[1:]
		} else {
			s.skipDecoration()
		}
	}
}

// skipDecoration skips one character that cannot be part of a number.
func (s *numberScanner) skipDecoration() {
	if c, rest := cutCharacter(s.rest); !strings.ContainsAny(c, "0123456789.,+-") {
		s.rest = rest
	}
}

func isSign(c byte) bool { return c == '+' || c == '-' }

// readPlace reads a digit or the point, with a sign around it, and stops on the last character read.
func (s *numberScanner) readPlace(ofDigit bool) {
	s.rest = strings.TrimPrefix(s.rest, " ")
	if s.rest != "" && s.number[0] == ' ' && ofDigit && s.count == 0 {
		if c := s.rest[0]; isSign(c) {
			s.number[0], s.rest = c, s.rest[1:]
		} else if c == '<' && s.brackets {
			s.number[0], s.rest = '-', s.rest[1:]
		}
	}
	if s.rest == "" {
		return
	}
	c, taken := s.rest[0], true
	switch {
	case isDigit(c) && s.pointWasFound && s.scale == s.decimals:
		return
	case isDigit(c):
		if s.number, s.count = append(s.number, c), s.count+1; s.pointWasFound {
			s.scale++
		}
	case c == '.' && s.point && !s.pointWasFound:
		s.number, s.pointWasFound = append(s.number, c), true
	default:
		taken = false
	}
	switch {
	case s.number[0] != ' ' || s.count == 0:
	case taken && s.anchored() && len(s.rest) > 1 && isSign(s.rest[1]):
		s.number[0], s.rest = s.rest[1], s.rest[1:]
	case !taken && (s.plus || s.minus) && isSign(c):
		s.number[0] = c
	}
}
