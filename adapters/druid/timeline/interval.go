package timeline

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Interval is the milliseconds since 1970 from Start up to, but without, End.
type Interval struct{ Start, End int64 }

// Eternity is the widest interval that Druid knows.
var Eternity = Interval{math.MinInt64 / 2, math.MaxInt64 / 2}

// Empty reports whether the interval holds no instant.
func (i Interval) Empty() bool { return i.Start >= i.End }

// Intersect returns the part that both intervals hold, which may be empty.
func (i Interval) Intersect(o Interval) Interval {
	return Interval{max(i.Start, o.Start), min(i.End, o.End)}
}

// Overlaps reports whether the intervals share an instant.
func (i Interval) Overlaps(o Interval) bool { return !i.Intersect(o).Empty() }

// Contains reports whether i holds all of o.
func (i Interval) Contains(o Interval) bool { return i.Start <= o.Start && o.End <= i.End }

// String writes the interval as Druid does.
func (i Interval) String() string { return FormatTime(i.Start) + "/" + FormatTime(i.End) }

// MarshalText implements encoding.TextMarshaler.
func (i Interval) MarshalText() ([]byte, error) { return []byte(i.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (i *Interval) UnmarshalText(text []byte) (err error) {
	start, end, _ := strings.Cut(string(text), "/")
	if i.Start, err = parseTime(start); err == nil {
		i.End, err = parseTime(end)
	}
	if err != nil {
		return fmt.Errorf("interval %q: %w", text, err)
	}
	return nil
}

// FormatTime writes milliseconds since 1970 as Druid does.
func FormatTime(ms int64) string { return time.UnixMilli(ms).UTC().Format("2006-01-02T15:04:05.000Z") }

var yearAndRest = regexp.MustCompile(`^(-?\d{4,9})(-\d\d-\d\d)(T.*)?$`)

// parseTime reads ISO 8601 with Druid's years, which have up to nine digits and a sign.
func parseTime(text string) (int64, error) {
	parts := yearAndRest.FindStringSubmatch(text)
	if parts == nil {
		return 0, fmt.Errorf("%q is not an ISO 8601 time", text)
	}
	year, _ := strconv.Atoi(parts[1])
	// The calendar repeats every 400 years, so a year that Go can parse stands in.
	standIn := 2000 + year%400
	t, err := time.Parse(time.RFC3339, strconv.Itoa(standIn)+parts[2]+cmp.Or(parts[3], "T00:00:00Z"))
	if err != nil {
		return 0, fmt.Errorf("%q is not an ISO 8601 time", text)
	}
	const cycle = 146097 * 24 * 3600 * 1000
	return t.UnixMilli() + int64(year-standIn)/400*cycle, nil
}

// Condense returns the same instants as sorted intervals that do not touch.
func Condense(intervals []Interval) []Interval {
	sorted := slices.SortedFunc(slices.Values(intervals), func(a, b Interval) int { return cmp.Compare(a.Start, b.Start) })
	out := sorted[:0]
	for _, i := range sorted {
		switch last := len(out) - 1; {
		case i.Empty():
		case last >= 0 && i.Start <= out[last].End:
			out[last].End = max(out[last].End, i.End)
		default:
			out = append(out, i)
		}
	}
	return out
}

// Subtract returns, condensed, the instants of from that no interval of holes has.
func Subtract(from, holes []Interval) []Interval {
	var out []Interval
	holes = Condense(holes)
	for _, rest := range Condense(from) {
		for len(holes) > 0 && holes[0].End <= rest.Start {
			holes = holes[1:]
		}
		for _, hole := range holes {
			if hole.Start >= rest.End {
				break
			}
			if rest.Start < hole.Start {
				out = append(out, Interval{rest.Start, hole.Start})
			}
			rest.Start = hole.End
		}
		if !rest.Empty() {
			out = append(out, rest)
		}
	}
	return out
}

// Hull returns the shortest interval that holds all the instants that Druid can have in intervals.
func Hull(intervals []Interval) Interval {
	all := Condense(intervals)
	if len(all) == 0 {
		return Interval{}
	}
	return Interval{all[0].Start, all[len(all)-1].End}.Intersect(Eternity)
}
