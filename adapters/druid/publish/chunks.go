package publish

import (
	"cmp"
	"errors"
	"slices"
	"sort"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw/types"
)

// granularity is a length of time chunk, in UTC.
type granularity struct {
	name   string
	months int
	length time.Duration
}

// granularities goes from coarse to fine.
var granularities = []granularity{
	{name: "year", months: 12}, {name: "quarter", months: 3}, {name: "month", months: 1},
	{name: "day", length: 24 * time.Hour}, {name: "hour", length: time.Hour},
	{name: "minute", length: time.Minute}, {name: "second", length: time.Second},
}

const defaultGranularity = "day"

func granularityNamed(name string) int {
	return slices.IndexFunc(granularities, func(g granularity) bool { return g.name == name })
}

// CheckGranularity checks the value of an option.
func CheckGranularity(name string) error {
	if granularityNamed(name) < 0 {
		return errors.New("it must be year, quarter, month, day, hour, minute or second")
	}
	return nil
}

// granularityOf names the granularity that has an interval as a bucket, or gives "".
func granularityOf(chunk timeline.Interval) string {
	for _, g := range granularities {
		if g.bucket(chunk.Start) == chunk {
			return g.name
		}
	}
	return ""
}

func (g granularity) bucket(millis int64) timeline.Interval {
	t := time.UnixMilli(millis).UTC()
	if g.months == 0 {
		start := t.Truncate(g.length)
		return timeline.Interval{Start: start.UnixMilli(), End: start.Add(g.length).UnixMilli()}
	}
	start := time.Date(t.Year(), t.Month()-(t.Month()-1)%time.Month(g.months), 1, 0, 0, 0, 0, time.UTC)
	return timeline.Interval{Start: start.UnixMilli(), End: start.AddDate(0, g.months, 0).UnixMilli()}
}

// storable is the times whose chunks Druid's metadata can order: it compares them as text.
var storable = timeline.Interval{
	Start: time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli(),
	End:   time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli(),
}

// chunker picks the time chunk of a new row, as Druid will when it is asked at the commit.
type chunker struct {
	datasource string
	existing   []timeline.Chunk
	preferred  int                 // an index into granularities
	replaced   []timeline.Interval // condensed; nil in a write that only appends
}

func newChunker(datasource string, before *timeline.Timeline, preferred string) *chunker {
	c := &chunker{datasource: datasource, existing: before.Chunks()}
	for _, chunk := range slices.Backward(c.existing) {
		if preferred = cmp.Or(preferred, granularityOf(chunk.Whole)); preferred != "" {
			break
		}
	}
	c.preferred = granularityNamed(cmp.Or(preferred, defaultGranularity))
	return c
}

// chunkOf gives the same interval for every instant in that interval.
func (c *chunker) chunkOf(millis int64) (timeline.Interval, error) {
	instant := timeline.Interval{Start: millis, End: millis + 1}
	if !storable.Contains(instant) {
		return instant, types.Errorf(pgerrcode.DatetimeFieldOverflow, "Druid cannot store the time %s", timeline.FormatTime(millis)).
			WithDetail("__time must lie in the years 1 to 9998.")
	}
	chunk := c.around(instant)
	if c.replaced == nil {
		if chunk.Visible != chunk.Whole {
			return instant, c.mixed(chunk.Whole)
		}
		return chunk.Whole, nil
	}
	i := slices.IndexFunc(c.replaced, func(r timeline.Interval) bool { return r.Contains(instant) })
	if i < 0 {
		return instant, types.Errorf(pgerrcode.FeatureNotSupported, "a transaction that deletes from Druid can insert only into the time that it deleted").
			WithDetail("A row has the time %s.", timeline.FormatTime(millis)).WithHint("Insert the other rows in a transaction of their own.")
	}
	return chunk.Visible.Intersect(c.replaced[i]), nil
}

// around finds the chunk that has an instant, or else the coarsest bucket that meets no chunk.
func (c *chunker) around(instant timeline.Interval) timeline.Chunk {
	gap := timeline.Eternity
	i := sort.Search(len(c.existing), func(i int) bool { return c.existing[i].Visible.End > instant.Start })
	if i < len(c.existing) {
		if c.existing[i].Visible.Contains(instant) {
			return c.existing[i]
		}
		gap.End = c.existing[i].Visible.Start
	}
	if i > 0 {
		gap.Start = c.existing[i-1].Visible.End
	}
	var bucket timeline.Interval
	for _, g := range granularities[c.preferred:] {
		if bucket = g.bucket(instant.Start); gap.Contains(bucket) {
			break
		}
	}
	return timeline.Chunk{Visible: bucket.Intersect(gap), Whole: bucket}
}

func (c *chunker) mixed(chunk timeline.Interval) error {
	return types.Errorf(pgerrcode.ObjectNotInPrerequisiteState, "Druid cannot append to datasource %q in %s, where time chunks overlap", c.datasource, chunk).
		WithHint("Compact that interval in Druid, or replace it: BEGIN, DELETE, INSERT, COMMIT.")
}
