package timeline

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

type object = map[string]any

func describe(interval Interval, version string, shard object) object {
	return object{"dataSource": "d", "interval": interval, "version": version, "shardSpec": shard, "loadSpec": object{"type": "local", "path": "p"}}
}

func numbered(partition, core int) object {
	return object{"type": "numbered", "partitionNum": partition, "partitions": core}
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func timelineOf(t *testing.T, described ...object) *Timeline {
	t.Helper()
	segments, err := Parse(encode(t, described))
	if err != nil {
		t.Fatal(err)
	}
	timeline, err := New(segments)
	if err != nil {
		t.Fatal(err)
	}
	return timeline
}

func show(pieces []Piece) string {
	var shown []string
	for _, p := range pieces {
		shown = append(shown, fmt.Sprintf("%s.%d[%d,%d)", p.Version, p.Partition(), p.Visible.Start, p.Visible.End))
	}
	return strings.Join(shown, " ")
}

func TestVisiblePieces(t *testing.T) {
	all := Interval{0, 10}
	overwrite := func(id, from, to, minor, size int) object {
		return describe(all, "a", object{"type": "numbered_overwrite", "partitionId": id, "startRootPartitionId": from,
			"endRootPartitionId": to, "minorVersion": minor, "atomicUpdateGroupSize": size})
	}
	single := func(partition int, start, end any) object {
		return describe(all, "b", object{"type": "single", "dimension": "s", "partitionNum": partition, "start": start, "end": end})
	}
	old := describe(all, "a", numbered(0, 1))
	for name, c := range map[string]struct {
		segments []object
		want     string
	}{
		"versions compare as text":     {[]object{describe(all, "10", numbered(0, 1)), describe(all, "9", numbered(0, 1))}, "9.0[0,10)"},
		"a hole":                       {[]object{old, describe(Interval{3, 4}, "b", numbered(0, 1))}, "a.0[0,3) b.0[3,4) a.0[4,10)"},
		"a core partition is missing":  {[]object{old, describe(all, "b", numbered(1, 2)), describe(all, "b", numbered(2, 2))}, "a.0[0,10)"},
		"a gap among appended ones":    {[]object{old, describe(all, "a", numbered(5, 1))}, "a.0[0,10) a.5[0,10)"},
		"appended to a tombstone":      {[]object{old, describe(all, "b", object{"type": "tombstone"}), describe(all, "b", numbered(1, 0))}, "b.1[0,10)"},
		"old shards that chain":        {[]object{old, single(0, nil, "m"), single(1, "m", nil)}, "b.0[0,10) b.1[0,10)"},
		"old shards that do not chain": {[]object{old, single(0, nil, "m"), single(2, "t", nil)}, "a.0[0,10)"},
		"a whole minor version":        {[]object{old, describe(all, "a", numbered(1, 1)), overwrite(32768, 0, 2, 1, 1)}, "a.32768[0,10)"},
		"half a minor version":         {[]object{old, overwrite(32768, 0, 1, 1, 2)}, "a.0[0,10)"},
	} {
		if got := show(timelineOf(t, c.segments...).Pieces([]Interval{Eternity})); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// The model asks, for each instant on its own, which complete group has the greatest version.
func TestRandomTimelinesAgreeWithTheRuleForOneInstant(t *testing.T) {
	const instants = 24
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		interval := func() Interval {
			start := random.Int64N(instants)
			return Interval{start, start + 1 + random.Int64N(instants-start)}
		}
		var described []object
		var want [instants][]string
		for v := range random.IntN(7) {
			version, where, core := fmt.Sprint("v", v), interval(), random.IntN(4)
			complete, tombstone := true, random.IntN(5) == 0
			var members []string
			if tombstone {
				core, described = 0, append(described, describe(where, version, object{"type": "tombstone"}))
			}
			for partition := range core + 3 {
				if present := random.IntN(10) < 8 && (partition > 0 || !tombstone); present {
					described = append(described, describe(where, version, numbered(partition, core)))
					members = append(members, fmt.Sprint(version, ".", partition))
				} else if partition < core {
					complete = false
				}
			}
			for i := where.Start; i < where.End && complete && (tombstone || members != nil); i++ {
				want[i] = members
			}
		}
		random.Shuffle(len(described), func(i, j int) { described[i], described[j] = described[j], described[i] })

		wanted := []Interval{interval(), interval(), interval()}
		var got [instants][]string
		for _, p := range timelineOf(t, described...).Pieces(wanted) {
			for i := p.Visible.Start; i < p.Visible.End; i++ {
				got[i] = append(got[i], fmt.Sprint(p.Version, ".", p.Partition()))
			}
		}
		for i := range int64(instants) {
			if !slices.ContainsFunc(wanted, func(w Interval) bool { return w.Start <= i && i < w.End }) {
				want[i] = nil
			}
			if !slices.Equal(got[i], want[i]) {
				t.Fatalf("seed %d, instant %d: got %v, want %v of %v", seed, i, got[i], want[i], described)
			}
		}
	}
}

func TestRandomRangeShardsKeepEveryWantedRow(t *testing.T) {
	values := []string{"", "a", "ab", "b", "é", "\uE000", "\uFFFD", "😀"}
	inUTF16Order := []string{"", "a", "ab", "b", "é", "😀", "\uE000", "\uFFFD"}
	var rows [][]string // in Druid's order
	for _, a := range inUTF16Order {
		for _, b := range inUTF16Order {
			rows = append(rows, []string{a, b})
		}
	}
	pruned := 0
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 1))
		from := random.IntN(len(rows))
		to := from + 1 + random.IntN(len(rows)-from)
		shard := object{"type": "range", "dimensions": []string{"0", "1"}, "numCorePartitions": 1}
		if from > 0 {
			shard["start"] = rows[from]
		}
		if to < len(rows) {
			shard["end"] = rows[to]
		}
		domain := Domain{}
		for _, dimension := range []string{"0", "1"} {
			low := random.IntN(len(values))
			ranges := []Range{Point(values[low]), {Low: &values[low]}, {High: &values[low]}, {&values[low/2], &values[low]}}
			if pick := random.IntN(len(ranges) + 1); pick < len(ranges) {
				domain[dimension] = ranges[pick : pick+1]
			}
		}
		wanted := slices.ContainsFunc(rows[from:to], func(row []string) bool {
			for dimension, ranges := range domain {
				if value, r := row[dimension[0]-'0'], ranges[0]; r.Low != nil && value < *r.Low || r.High != nil && value > *r.High {
					return false
				}
			}
			return true
		})
		if kept := Prune(timelineOf(t, describe(Interval{0, 1}, "a", shard)).Pieces([]Interval{Eternity}), domain); len(kept) == 0 {
			if pruned++; wanted {
				t.Fatalf("seed %d: %v was pruned for %s", seed, shard, encode(t, domain))
			}
		}
	}
	if pruned < 200 {
		t.Errorf("only %d shards were pruned", pruned)
	}
}

func TestIntervalsKeepTheirText(t *testing.T) {
	for text, want := range map[string]Interval{
		"-146136543-09-08T08:23:32.096Z/146140482-04-24T15:36:27.903Z": Eternity,
		"1969-12-31T23:59:59.999Z/1970-01-02T00:00:00.000Z":            {-1, 86_400_000},
	} {
		var got Interval
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want || want.String() != text {
			t.Errorf("%s: got %d, %v, and %s back", text, got, err, want)
		}
	}
}

func TestBadListsNameTheirFault(t *testing.T) {
	good := string(encode(t, describe(Interval{0, 1}, "a", numbered(0, 1))))
	for list, want := range map[string]string{
		`[null]`:                             `entry 1: "dataSource" is missing`,
		`[{"dataSource": "d"}]`:              `"interval" is missing`,
		`[{"interval": "2026-01-01/later"}]`: `"later" is not an ISO 8601 time`,
		`[{"dataSource": "d", "interval": "2026-01-01/2026-01-02"}]`: `"loadSpec" is missing`,
		"[" + good + "," + good + "]":                                "is listed twice",
	} {
		if _, err := List(list).Datasources(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", list, err, want)
		}
	}
}
