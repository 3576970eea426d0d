package format

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/engine/builtin/casts"
)

func appendInteger(dst []byte, site *kernel.Site, t *numberTemplate, n int64) ([]byte, error) {
	if t.scientific && site.Args[0].OID == types.Int4 {
		return appendFloat(dst, site, t, float64(n))
	}
	if t.shift > 0 {
		if oid := site.Args[0].OID; t.shift > 18 || math.Pow10(t.shift)*max(math.Abs(float64(n)), 1) >= math.Ldexp(1, types.IntegerBits(oid)-1) {
			return nil, types.Errorf(pgerrcode.NumericValueOutOfRange, "%s out of range", oid.SQLName())
		}
	}
	var d apd.Decimal
	return appendDecimal(dst, site, t, d.SetInt64(n))
}

func appendDecimal(dst []byte, site *kernel.Site, t *numberTemplate, d types.Decimal) ([]byte, error) {
	switch {
	case t.roman:
		n, err := casts.Kernel(true).Call(&kernel.Site{Args: []types.Type{types.Numeric.Type()}, Result: types.Int4.Type()}, new(apd.Decimal).Set(d))
		if err != nil {
			return nil, err
		}
		return t.appendRoman(dst, float64(n.(int64))), nil
	case t.scientific && d.Form != apd.Finite:
		return t.appendNoExponent(dst), nil
	case t.scientific:
		exponent := 0
		if !d.IsZero() {
			exponent = int(d.NumDigits()) + int(d.Exponent) - 1
		}
		mantissa := types.RoundDecimal(timesPowerOfTen(d, -exponent), t.decimals)
		if !mantissa.Negative {
			dst = append(dst, ' ')
		}
		return fmt.Appendf(mantissa.Append(dst, 'f'), "e%+03d", exponent), nil
	case t.shift > 0 && !d.IsZero():
		d = timesPowerOfTen(d, t.shift)
	}
	var buffer [48]byte
	return t.appendPlain(dst, types.AppendText(buffer[:0], site.Env, types.Numeric.Type(), types.RoundDecimal(d, t.decimals)), t.decimals)
}

func timesPowerOfTen(d types.Decimal, power int) types.Decimal {
	out := new(apd.Decimal).Set(d)
	out.Exponent += int32(power)
	return out
}

func appendFloat(dst []byte, site *kernel.Site, t *numberTemplate, f float64) ([]byte, error) {
	finite := !math.IsNaN(f) && !math.IsInf(f, 0)
	switch {
	case t.roman:
		return t.appendRoman(dst, math.RoundToEven(f)), nil
	case t.scientific && !finite:
		return t.appendNoExponent(dst), nil
	case t.scientific:
		return fmt.Appendf(dst, "% .*e", t.decimals, f), nil
	}
	reliable := 15
	if f *= math.Pow10(t.shift); site.Args[0].OID == types.Float4 {
		f, reliable = float64(float32(f)), 6
	}
	var buffer [48]byte
	if math.IsNaN(f) || math.IsInf(f, 0) {
		word := types.FormatText(site.Env, site.Args[0], f)
		return t.appendPlain(dst, []byte(word), min(t.decimals, max(reliable-len(strings.TrimPrefix(word, "-")), 0)))
	}
	decimals := min(t.decimals, max(reliable-len(strconv.AppendFloat(buffer[:0], math.Abs(f), 'f', 0, 64)), 0))
	return t.appendPlain(dst, strconv.AppendFloat(buffer[:0], f, 'f', decimals, 64), decimals)
}

// appendNoExponent stands for NaN and the infinities under EEEE.
func (t *numberTemplate) appendNoExponent(dst []byte) []byte {
	return appendRepeated(append(appendRepeated(append(dst, ' '), '#', t.whole), '.'), '#', t.decimals+4)
}

func (t *numberTemplate) appendRoman(dst []byte, n float64) []byte {
	const width = 15
	numeral := "###############"
	if n >= 1 && n <= 3999 {
		numeral = roman(int(n))
	}
	for _, item := range t.items {
		switch item.keyword {
		case "":
			dst = append(dst, item.literal...)
		case "L":
			dst = append(dst, ' ')
		case ",", "MI", "PL":
			if !t.fill {
				dst = append(dst, ' ')
			}
		case "RN":
			if !t.fill {
				dst = appendRepeated(dst, ' ', width-len(numeral))
			}
			dst = appendCased(dst, numeral, item.lower)
		}
	}
	return dst
}

// numberWriter deals out the characters of a rounded number to the places of a template.
type numberWriter struct {
	*numberTemplate
	digits   []byte // without a sign
	sign     byte
	decimals int // fewer than the template's if a float lacks the precision

	padding     int // the places before the first digit
	lastShown   int // under FM, the index of the last character that is not a trailing zero; else -1
	lastPlace   int // the place after which S and PR close the number
	place, next int // the current place, and the index of the next character

	signPending, signLeads bool
	inDigits               bool // the last place got a digit, so a comma shows
}

func (t *numberTemplate) appendPlain(dst, number []byte, decimals int) ([]byte, error) {
	w := numberWriter{numberTemplate: t, digits: number, sign: '+', decimals: decimals}
	if number[0] == '-' {
		w.digits, w.sign = number[1:], '-'
	}
	w.prepare()
	for _, item := range t.items {
		switch item.keyword {
		case "":
			dst = append(dst, item.literal...)
		case "9", "0", ".":
			var more bool
			if dst, more = w.appendPlace(dst, item.keyword == "0"); !more {
				return dst, nil
			}
		case ",":
			dst = w.appendIf(dst, w.inDigits, ',')
		case "L":
			dst = append(dst, ' ')
		case "MI":
			dst = w.appendIf(dst, w.sign == '-', '-')
		case "PL":
			dst = w.appendIf(dst, w.sign == '+', '+')
		case "SG":
			dst = append(dst, w.sign)
		case "TH":
			if w.digits[0] == '#' || w.sign == '-' || t.point {
				continue
			}
			if !isDigit(w.digits[0]) {
				return nil, types.Errorf(pgerrcode.InvalidTextRepresentation, `"%s" is not a number`, string(w.digits))
			}
			dst = appendCased(dst, ordinalSuffix(w.digits), item.lower)
		}
	}
	return dst, nil
}

func (w *numberWriter) prepare() {
	whole := w.whole + w.shift
	before, _, _ := bytes.Cut(w.digits, []byte("."))
	if w.padding = whole - len(before); w.padding < 0 {
		w.padding, w.digits = 0, bytes.Repeat([]byte("#"), whole+w.decimals+1)
		w.digits[whole] = '.'
	}
	w.signPending = !w.minus && (w.plus || w.anchored() || w.sign == '-' || !w.fill)
	w.signLeads = w.anchor < whole
	if w.lastShown = -1; w.fill && w.point && bytes.IndexByte(w.digits, '.') >= 0 {
		w.lastShown = max(len(bytes.TrimRight(w.digits, "0"))-1, min(len(w.digits)-1, w.zerosTo-w.padding))
	}
	if w.lastPlace = whole + w.decimals - 1; w.point {
		w.lastPlace++
	}
	if !w.signPending && w.padding == 0 {
		w.lastPlace--
	}
}

// appendIf appends c, or else a blank unless FM is set.
func (w *numberWriter) appendIf(dst []byte, shown bool, c byte) []byte {
	switch {
	case shown:
		return append(dst, c)
	case w.fill:
		return dst
	}
	return append(dst, ' ')
}

// appendPlace fills the place of a digit or the point. If the number has no
// character left for it, the whole result ends there.
func (w *numberWriter) appendPlace(dst []byte, zero bool) (_ []byte, more bool) {
	// The zero of 0.5 is not written, but that of 0. is.
	loneZero := w.zerosFrom < 0 && w.next == 0 && w.digits[0] == '0' && w.decimals > 0
	endsInPoint := w.lastShown >= 0 && w.digits[w.lastShown] == '.'
	if w.signPending && (w.place >= w.padding || w.place == w.zerosFrom) && (!loneZero || endsInPoint) {
		dst = w.appendLeadingSign(dst)
	}
	if w.place < w.padding {
		w.inDigits = w.zerosFrom >= 0 && w.place >= w.zerosFrom
		dst = w.appendIf(dst, w.inDigits, '0')
	} else {
		switch w.inDigits = false; {
		case w.lastShown >= 0 && w.next > w.lastShown && !zero:
		case w.next >= len(w.digits):
			return dst, false
		case loneZero:
			dst = w.appendIf(dst, endsInPoint, '0')
		default:
			dst, w.inDigits = append(dst, w.digits[w.next]), w.digits[w.next] != '.'
		}
		w.next++
	}
	if w.place == w.lastPlace && w.lastShown != w.next {
		if w.brackets && !w.signPending {
			dst = w.appendIf(dst, w.sign == '-', '>')
		} else if w.anchored() && !w.signLeads {
			dst = append(dst, w.sign)
		}
	}
	w.place++
	return dst, true
}

func (w *numberWriter) appendLeadingSign(dst []byte) []byte {
	switch w.signPending = w.anchored() && !w.signLeads; {
	case w.signPending:
		return dst
	case w.anchored():
		return append(dst, w.sign)
	case w.brackets:
		return w.appendIf(dst, w.sign == '-', '<')
	}
	return w.appendIf(dst, w.sign == '-', '-')
}
