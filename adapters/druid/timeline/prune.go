package timeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/murmur3"
)

// Range is the strings from Low to High in byte order, both included. A nil end is open.
type Range struct{ Low, High *string }

// Point is the range of one value.
func Point(value string) Range { return Range{&value, &value} }

func (r Range) point() bool { return r.Low != nil && sameValue(r.Low, r.High) }

// Domain holds, for some dimensions, ranges that cover every wanted value. A dimension may
// be in it only if it is a string of one value in all segments, and NULL is not wanted.
type Domain map[string][]Range

// maxHashedKeys bounds the combinations of values that are worth hashing.
const maxHashedKeys = 10_000

// Prune returns the pieces whose shard specs allow a row in the domain.
func Prune(pieces []Piece, domain Domain) []Piece {
	if len(domain) == 0 {
		return pieces
	}
	buckets := map[string]map[int]bool{}
	return slices.DeleteFunc(slices.Clone(pieces), func(p Piece) bool {
		switch s := &p.Shard; {
		case s.ranged() && len(s.VirtualColumns) <= len("null"):
			dimensions := s.Dimensions
			if s.Type == "single" {
				dimensions = []string{s.Dimension}
			}
			return !domain.between(dimensions, s.Start, s.End)
		case s.Type == "hashed" && s.HashFunction == "murmur3_32_abs" && s.Bucket != nil && s.Buckets != nil && *s.Buckets > 0:
			key := fmt.Sprintf("%q %d", s.HashDimensions, *s.Buckets)
			wanted, known := buckets[key]
			if !known {
				wanted = domain.buckets(s.HashDimensions, *s.Buckets)
				buckets[key] = wanted
			}
			return wanted != nil && !wanted[*s.Bucket]
		}
		return false
	})
}

func (s *Shard) ranged() bool { return s.Type == "range" || s.Type == "single" }

// between reports whether a wanted row can lie between two tuples. A later
// dimension is bounded only for rows that sit on the bound of each earlier one.
func (d Domain) between(dimensions []string, start, end tuple) bool {
	low, high := start.head(), end.head()
	if len(dimensions) == 0 || low == nil && high == nil {
		return true
	}
	ranges, limited := d[dimensions[0]]
	if !limited {
		ranges = []Range{{}}
	}
	return slices.ContainsFunc(ranges, func(r Range) bool {
		if low != nil && (r.Low == nil || *r.Low < *low) {
			r.Low = low
		}
		if high != nil && (r.High == nil || *r.High > *high) {
			r.High = high
		}
		if !r.point() {
			return r.Low == nil || r.High == nil || *r.Low < *r.High
		}
		return d.between(dimensions[1:], start.after(r.Low), end.after(r.Low))
	})
}

// head returns the first value as a bound in byte order, or nil for no bound. Druid
// orders by UTF-16, which agrees in every comparison with a string below U+E000.
func (t tuple) head() *string {
	if len(t) == 0 || t[0] == nil || strings.ContainsFunc(*t[0], func(r rune) bool { return r >= 0xE000 }) {
		return nil
	}
	return t[0]
}

// after returns the bound that is left for rows that start with value.
func (t tuple) after(value *string) tuple {
	if !sameValue(t.head(), value) {
		return nil
	}
	return t[1:]
}

var jsonEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// buckets returns the hash buckets of the wanted rows, or nil if any bucket can have one.
// Druid hashes the JSON text of the values, as in [["a"],["b"]].
func (d Domain) buckets(dimensions []string, count int) map[int]bool {
	if len(dimensions) == 0 {
		return nil
	}
	keys := []string{""}
	for _, dimension := range dimensions {
		ranges, limited := d[dimension]
		if !limited || len(keys)*len(ranges) > maxHashedKeys {
			return nil
		}
		var longer []string
		for _, r := range ranges {
			// JSON has several spellings for these characters.
			if !r.point() || strings.ContainsFunc(*r.Low, func(c rune) bool { return c < ' ' || c > 0xFFFF }) {
				return nil
			}
			for _, key := range keys {
				longer = append(longer, key+`,["`+jsonEscaper.Replace(*r.Low)+`"]`)
			}
		}
		keys = longer
	}
	wanted := map[int]bool{}
	for _, key := range keys {
		bucket := int(int32(murmur3.StringSum32("["+key[1:]+"]"))) % count
		wanted[max(bucket, -bucket)] = true
	}
	return wanted
}
