package timeline

import (
	"context"
	"hash/maphash"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgerrcode"
	"golang.org/x/sync/errgroup"

	"github.com/pgweave/pgweave/adapters/druid/api"
	"github.com/pgweave/pgweave/fdw/types"
)

// Lister is a source of Druid's metadata.
type Lister interface {
	// List gives, as Parse reads them, at least the used segments of a datasource that overlap
	// within. They are of one moment, which is not before the call.
	List(ctx context.Context, datasource string, within Interval) ([]byte, error)
	Close()
}

const (
	// A call checks only the time that it reads. The rest, which serves for counts and guesses, is this old at most.
	wholeLifetime = time.Minute
	maxConfirmed  = 256
)

// Tracker keeps the latest view of each datasource. It is safe for concurrent use.
type Tracker struct {
	lister Lister
	broker *api.Client
	seed   maphash.Seed

	mutex sync.Mutex
	known map[string]*knowledge
}

type knowledge struct {
	view *View
	read time.Time
	// confirmed holds the replies that were found to agree with view, so that they are not parsed again.
	confirmed map[replies]bool
}

type replies struct {
	within       Interval
	used, served uint64
}

// NewTracker makes a tracker. Without a broker, no rows are real-time and no piece is unserved.
func NewTracker(lister Lister, broker *api.Client) *Tracker {
	return &Tracker{lister: lister, broker: broker, seed: maphash.MakeSeed(), known: map[string]*knowledge{}}
}

// Close closes the lister.
func (t *Tracker) Close() { t.lister.Close() }

// Last returns the latest view of a datasource, or nil. It may be out of date.
func (t *Tracker) Last(datasource string) *View {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if known := t.known[datasource]; known != nil {
		return known.view
	}
	return nil
}

// Fresh returns a view that, inside the intervals, has every row that was published or
// served before the call. If nothing has changed there, it is the one that Last gave.
//
// The metadata and the broker are asked at once. A segment that is handed off between the
// two answers shows as one that a historical has and the metadata lacks, and then the
// metadata is read again.
func (t *Tracker) Fresh(ctx context.Context, datasource string, intervals []Interval) (*View, error) {
	t.mutex.Lock()
	known := t.known[datasource]
	t.mutex.Unlock()
	within := Hull(intervals)
	if known == nil || time.Since(known.read) > wholeLifetime {
		within = Eternity
	} else if within.Empty() {
		return known.view, nil
	}
	return t.check(ctx, datasource, known, within)
}

// check confirms what is known inside within, or else reads the whole timeline.
func (t *Tracker) check(ctx context.Context, datasource string, known *knowledge, within Interval) (*View, error) {
	used, served, err := t.ask(ctx, datasource, within)
	if err != nil {
		return nil, err
	}
	got := replies{within, maphash.Bytes(t.seed, used), maphash.Bytes(t.seed, served)}
	if known != nil && t.confirmed(known, got) {
		return t.remember(datasource, known, got), nil
	}
	segments, err := parseOf(datasource, used)
	if err != nil {
		return nil, err
	}
	if known != nil && known.view.agrees(segments, within) {
		view, strangers, err := t.compare(known.view.Timeline, served, within)
		if err != nil {
			return nil, err
		}
		if !strangers && view.sameInside(known.view, within) {
			return t.remember(datasource, known, got), nil
		}
	}
	if within != Eternity {
		return t.check(ctx, datasource, nil, Eternity)
	}
	return t.rebuild(ctx, datasource, segments, served)
}

func (t *Tracker) rebuild(ctx context.Context, datasource string, segments []*Segment, served []byte) (*View, error) {
	for again := true; ; again = false {
		timeline, err := New(segments)
		if err != nil {
			return nil, err
		}
		view, strangers, err := t.compare(timeline, served, Eternity)
		if err != nil {
			return nil, err
		}
		if !strangers || !again {
			return t.remember(datasource, &knowledge{view: view, confirmed: map[replies]bool{}}, replies{within: Eternity}), nil
		}
		used, err := t.lister.List(ctx, datasource, Eternity)
		if err != nil {
			return nil, err
		}
		if segments, err = parseOf(datasource, used); err != nil {
			return nil, err
		}
	}
}

func (t *Tracker) confirmed(known *knowledge, got replies) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return known.confirmed[got]
}

func (t *Tracker) remember(datasource string, known *knowledge, got replies) *View {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(known.confirmed) >= maxConfirmed {
		clear(known.confirmed)
	}
	known.confirmed[got] = true
	if got.within == Eternity {
		t.known[datasource] = &knowledge{known.view, time.Now(), known.confirmed}
	}
	return known.view
}

func (t *Tracker) ask(ctx context.Context, datasource string, within Interval) (used, served []byte, err error) {
	calls, ctx := errgroup.WithContext(ctx)
	calls.Go(func() (err error) {
		used, err = t.lister.List(ctx, datasource, within)
		return err
	})
	if t.broker != nil {
		calls.Go(func() error {
			return t.broker.Get(ctx, "/druid/v2/datasources/"+url.PathEscape(datasource)+"/candidates?intervals="+within.String(), &served)
		})
	}
	err = calls.Wait()
	return used, served, err
}

func (t *Tracker) compare(timeline *Timeline, served []byte, within Interval) (view *View, strangers bool, err error) {
	if t.broker == nil {
		return &View{Timeline: timeline}, false, nil
	}
	if view, strangers, err = timeline.compare(served, within); err != nil {
		return nil, false, t.broker.Garbled(err)
	}
	return view, strangers, nil
}

func parseOf(datasource string, list []byte) ([]*Segment, error) {
	segments, err := Parse(list)
	if err != nil {
		return nil, types.Errorf(pgerrcode.DataCorrupted, "the segment list of datasource %q is not valid: %v", datasource, err)
	}
	return slices.DeleteFunc(segments, func(s *Segment) bool { return s.DataSource != datasource }), nil
}
