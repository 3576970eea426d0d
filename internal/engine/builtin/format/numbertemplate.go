package format

import (
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// numberKeywords has each keyword before those that it starts with.
var numberKeywords = []string{"9", "0", ".", ",", "B", "C", "D", "EEEE", "FM", "G", "L", "MI", "PL", "PR", "RN", "SG", "SP", "S", "TH", "V"}

// numberItem is a keyword, in upper case, or else one literal character.
type numberItem struct {
	keyword, literal string
	lower            bool
}

type numberTemplate struct {
	items []numberItem
	// The counts of digits before the point, after it, and after V.
	whole, decimals, shift int
	// A 0 pads with zeros from the place zerosFrom, or -1. Digits before zerosTo are always shown.
	zerosFrom, zerosTo int
	// anchor is the count of digits before S, or -1.
	anchor int

	point, shifts, fill, blank, roman, scientific, plus, minus, brackets bool
}

func (t *numberTemplate) anchored() bool { return t.anchor >= 0 }

func compileNumber(s string) (*numberTemplate, error) {
	t := &numberTemplate{zerosFrom: -1, anchor: -1}
	for s != "" {
		var item numberItem
		for _, keyword := range numberKeywords {
			if rest, lower, found := cutWord(s, keyword); found {
				item, s = numberItem{keyword: keyword, lower: lower}, rest
				break
			}
		}
		if item.keyword == "" {
			var characters []string
			characters, _, s = cutLiteral(s)
			for _, c := range characters {
				t.items = append(t.items, numberItem{literal: c})
			}
			continue
		}
		if conflict := t.conflict(item.keyword); conflict != "" {
			return nil, types.Errorf(pgerrcode.SyntaxError, "%s", conflict)
		}
		t.add(item)
	}
	return t, nil
}

// conflict says why a keyword cannot follow those before it, if so.
func (t *numberTemplate) conflict(keyword string) string {
	isPoint, signed := keyword == "." || keyword == "D", t.plus || t.minus || t.anchored()
	switch {
	case t.scientific:
		return `"EEEE" must be the last pattern used`
	case keyword == "EEEE" && (signed || t.blank || t.fill || t.brackets || t.roman || t.shifts):
		return `"EEEE" is incompatible with other formats`
	case (keyword == "9" || keyword == "0") && t.brackets:
		return `"` + keyword + `" must be ahead of "PR"`
	case isPoint && t.point:
		return "multiple decimal points"
	case isPoint && t.shifts, keyword == "V" && t.point:
		return `cannot use "V" and decimal point together`
	case keyword == "S" && t.anchored():
		return `cannot use "S" twice`
	case keyword == "S" && (signed || t.brackets):
		return `cannot use "S" and "PL"/"MI"/"SG"/"PR" together`
	case (keyword == "MI" || keyword == "PL" || keyword == "SG") && t.anchored():
		return `cannot use "S" and "` + keyword + `" together`
	case keyword == "PR" && signed:
		return `cannot use "PR" and "S"/"PL"/"MI"/"SG" together`
	}
	return ""
}

func (t *numberTemplate) add(item numberItem) {
	switch item.keyword {
	case "9", "0":
		t.addDigit(item.keyword == "0")
	case ".", "D":
		item.keyword, t.point = ".", true
	case "G":
		item.keyword = ","
	case "B":
		t.blank = t.blank || t.whole+t.decimals == 0
	case "FM":
		t.fill = true
	case "S":
		if t.anchor = t.whole; t.point {
			t.anchor += t.decimals + 1
		}
	case "MI":
		t.minus = true
	case "PL":
		t.plus = true
	case "SG":
		t.minus, t.plus = true, true
	case "PR":
		t.brackets = true
	case "RN":
		t.roman = true
	case "V":
		t.shifts = true
	case "EEEE":
		t.scientific = true
	}
	t.items = append(t.items, item)
}

func (t *numberTemplate) addDigit(zero bool) {
	if zero && t.zerosFrom < 0 && !t.point {
		t.zerosFrom = t.whole
	}
	switch {
	case t.point:
		t.decimals++
	case t.shifts && !zero:
		t.shift++
	default:
		t.whole++
	}
	if zero {
		t.zerosTo = t.whole + t.decimals
	}
}
