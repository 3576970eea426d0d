package accelerate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
)

// lender is the copies as one statement sees them.
type lender struct {
	*families
	manager *Manager
	view    *catalog.View
	env     *types.Env
	sources fdw.Resolver
	began   time.Time
	// late holds the copies that the statement has waited for in vain, with the reason.
	late map[*follower]string
}

// For gives the copies that a statement may read, or nil if there are none.
func (m *Manager) For(view *catalog.View, env *types.Env, sources fdw.Resolver) fdw.Copies {
	found := m.familiesOf(view.State)
	if len(found.all) == 0 {
		return nil
	}
	return &lender{found, m, view, env, sources, time.Now(), map[*follower]string{}}
}

func (l *lender) Has(table *plan.Table) bool { return l.byTable[table.OID].family != nil }

func (l *lender) Find(ctx context.Context, scan *plan.Scan) (source fdw.Source, reason string) {
	if source, reason = l.find(ctx, scan); source == nil {
		scansFromSource.Inc()
	} else {
		scansFromCopy.Inc()
	}
	return source, reason
}

func (l *lender) find(ctx context.Context, scan *plan.Scan) (fdw.Source, string) {
	table, of := scan.Table, l.byTable[scan.Table.OID]
	_, places := fdw.CopyColumns(of.tables[of.index])
	for _, field := range scan.Fields {
		if field.Index >= len(places) || places[field.Index] < 0 {
			return nil, fmt.Sprintf("it does not hold the column %s", table.Columns[field.Index].Name)
		}
	}
	resolved, _ := l.sources(ctx, table) // the scan at the source reports an error
	live, ok := resolved.(fdw.Followable)
	if !ok {
		return nil, "the transaction reads its own view of the source"
	}
	if reason := live.Prefers(ctx, l.env, scan); reason != "" {
		return nil, reason
	}
	f := l.manager.followerFor(l.view.State, of.family, l.view.ReaderOf(table))
	if f == nil {
		return nil, "the table's definition is not the latest one that is committed"
	}
	if l.late[f] == "" {
		if reason := f.await(ctx, live, table, l.began.Add(-of.staleness[of.index])); reason != "" {
			l.late[f] = reason
		} else {
			return f.lend(ctx, l.env, scan, of.index, places)
		}
	}
	return nil, l.late[f]
}

// patience is how long a query waits for a copy: about as long as the source takes to scan it.
func patience(rows int64) time.Duration {
	return min(max(time.Duration(rows)*time.Microsecond, time.Second), 3*time.Second)
}

// await returns "" once the copy has every write that was committed at a time, or else the reason why not.
func (f *follower) await(ctx context.Context, live fdw.Followable, table *plan.Table, since time.Time) string {
	var limit time.Duration
	// verdict is not final while it is worth waiting.
	verdict := func() (reason string, moved <-chan struct{}) {
		f.mu.Lock()
		defer f.mu.Unlock()
		switch {
		case f.copy != nil && f.copy.Damaged():
			return "it is damaged", nil
		case f.copy != nil && !f.currentAt.IsZero() && !f.currentAt.Before(since):
			return "", nil
		case f.phase != Ready:
			return "its state is " + f.phase, nil
		}
		if limit = patience(f.copy.Rows(0)); len(f.probes) > 0 && time.Since(f.probes[0].at) > limit {
			return "it is behind the source", nil
		}
		return "it did not catch up in time", f.moved
	}
	reason, moved := verdict()
	if moved == nil {
		return reason
	}
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	now, err := live.Now(ctx, table)
	if err != nil {
		return "the source did not tell its latest write"
	}
	f.mu.Lock()
	if f.phase == Ready {
		f.expect(probe{asked, now})
	}
	f.mu.Unlock()
	for reason, moved = verdict(); moved != nil; reason, moved = verdict() {
		select {
		case f.wake <- struct{}{}:
		default:
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return reason
		}
	}
	return reason
}

func (f *follower) lend(ctx context.Context, env *types.Env, scan *plan.Scan, table int, places []int) (fdw.Source, string) {
	source, nulled, reason := f.lease(ctx, scan, table, places)
	for _, c := range nulled {
		if env.Notice != nil {
			env.Notice(types.Errorf(pgerrcode.SuccessfulCompletion, "table %q has values that do not fit column %q of type %s; such values are read as NULL", scan.Table.Name, c.Name, c.Type))
		}
	}
	return source, reason
}

func (f *follower) lease(ctx context.Context, scan *plan.Scan, table int, places []int) (source fdw.Source, nulled []plan.TableColumn, reason string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	promised := lease{statement: ctx}
	for _, field := range scan.Fields {
		c := column{table, field.Index}
		if promised.columns = append(promised.columns, c); f.misfits[c] {
			nulled = append(nulled, scan.Table.Columns[c.index])
		}
	}
	if scan.Table.Untidy && nulled != nil {
		return nil, nil, fmt.Sprintf("the column %s has values that do not fit its type", nulled[0].Name)
	}
	// A copy that was built again since the wait is no older, but has not been compared with the source.
	if f.copy != nil && !f.currentAt.IsZero() {
		source = f.copy.Source(ctx, table, places, "local copy")
	}
	if source == nil {
		return nil, nil, "it was dropped"
	}
	if f.leases = slices.DeleteFunc(f.leases, func(l lease) bool { return l.statement.Err() != nil }); scan.Table.Untidy {
		f.leases = append(f.leases, promised)
	}
	return source, nulled, ""
}
