package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"go.mongodb.org/mongo-driver/v2/bson"
)

// query is one question, put to pgweave and to Trino.
type query struct {
	name, sql string
	trino     string // if Trino needs other SQL
	// floors lists ways for MongoDB to do its share alone, each as commands in Extended JSON. The fastest counts.
	floors [][]string
	// scanBound marks a query whose time should be that of its floor.
	scanBound bool
}

// timing is a query's result. A time that was not taken is zero.
type timing struct {
	query
	ours, floor time.Duration
	peers       []time.Duration
}

// peer is the time of the faster Trino.
func (t timing) peer() (best time.Duration) {
	for _, d := range t.peers {
		if d != 0 && (best == 0 || d < best) {
			best = d
		}
	}
	return best
}

func (b *bench) selected(queries []query) ([]query, error) {
	queries = slices.DeleteFunc(slices.Clone(queries), func(q query) bool { return !b.queries.selects(q.name) })
	if len(queries) == 0 {
		return nil, fmt.Errorf("this part has no query named %s", &b.queries)
	}
	return queries, nil
}

// race times queries on pgweave, each Trino and MongoDB alone, and prints a row for each.
// It goes on after a failure, and leaves that query out of the timings.
func (b *bench) race(ctx context.Context, s *site, queries []query) (timings []timing, err error) {
	queries, errQueries := b.selected(queries)
	peers, errPeers := b.peers()
	if err := errors.Join(errQueries, errPeers); err != nil {
		return nil, err
	}
	header := []string{"Query", "pgweave"}
	for _, peer := range peers {
		header = append(header, "Trino "+peer.version)
	}
	printHeader(append(header, "Floor", "Trino ÷ pgweave", "pgweave ÷ floor")...)
	for _, q := range queries {
		t, failure := b.time(ctx, s, peers, q)
		row := []string{q.name, millis(t.ours)}
		for _, d := range t.peers {
			row = append(row, millis(d))
		}
		printRow(append(row, millis(t.floor), times(t.peer(), t.ours), times(t.ours, t.floor))...)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", q.name, failure))
		} else {
			timings = append(timings, t)
		}
	}
	return timings, err
}

func (b *bench) time(ctx context.Context, s *site, peers []*trino, q query) (t timing, err error) {
	t = timing{query: q, peers: make([]time.Duration, len(peers))}
	var errs []error
	if t.floor, err = b.floor(ctx, s, q.floors); err != nil {
		return t, err
	}
	var ours answer
	if t.ours, ours, err = b.timeOurs(ctx, s, q.sql); err != nil {
		return t, err
	}
	for i, peer := range peers {
		var theirs answer
		t.peers[i], err = b.best(ctx, func(ctx context.Context) (err error) {
			theirs, err = peer.query(ctx, s.qualify(cmp.Or(q.trino, q.sql)))
			return err
		})
		if err == nil {
			err = agree(ours, theirs)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("with Trino %s: %w", peer.version, err))
		}
	}
	return t, errors.Join(errs...)
}

func (b *bench) timeOurs(ctx context.Context, s *site, sql string) (best time.Duration, rows answer, err error) {
	if s.conn.IsClosed() { // as it is after a timeout
		if s.conn, err = b.connect(ctx, s.conn.Config().ConnString()); err != nil {
			return 0, nil, err
		}
	}
	best, err = b.best(ctx, func(ctx context.Context) (err error) {
		rows, err = fetch(ctx, s.conn, sql, pgtype.TextFormatCode)
		return err
	})
	if err != nil || !b.explain {
		return best, rows, err
	}
	plan := s.conn.PgConn().ExecParams(ctx, "EXPLAIN ANALYZE "+sql, nil, nil, nil, nil).Read()
	for _, line := range plan.Rows {
		fmt.Fprintf(os.Stderr, "%.400s\n", line[0])
	}
	return best, rows, plan.Err
}

func (b *bench) floor(ctx context.Context, s *site, ways [][]string) (best time.Duration, err error) {
	for _, way := range ways {
		commands := make([]bson.D, len(way))
		for i, text := range way {
			if commands[i], err = command(text); err != nil {
				return 0, fmt.Errorf("%s: %w", text, err)
			}
		}
		took, err := b.best(ctx, func(ctx context.Context) error {
			for _, c := range commands {
				if err := drainCursor(ctx, s.docs, c); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
		best = min(cmp.Or(best, took), took)
	}
	return best, nil
}

// lead sums up how many times faster than the faster Trino pgweave is.
type lead struct{ mean, median, least float64 }

func leadOf(timings []timing) (l lead, ok bool) {
	var ratios []float64
	for _, t := range timings {
		if t.peer() != 0 {
			ratios = append(ratios, ratio(t.peer(), t.ours))
			l.mean += math.Log(ratio(t.peer(), t.ours))
		}
	}
	n := len(ratios)
	if n == 0 {
		return l, false
	}
	slices.Sort(ratios)
	return lead{math.Exp(l.mean / float64(n)), (ratios[(n-1)/2] + ratios[n/2]) / 2, ratios[0]}, true
}

func printLead(timings []timing) {
	if l, ok := leadOf(timings); ok {
		fmt.Printf("\nTrino ÷ pgweave over %d queries: geometric mean %.2f, median %.2f, least %.2f.\n", len(timings), l.mean, l.median, l.least)
	}
}
