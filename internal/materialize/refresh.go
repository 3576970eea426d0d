package materialize

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/query"
	"github.com/pgweave/pgweave/sqlfront"
)

// Tx is the refreshes of one transaction. No other refreshes those views until it ends.
type Tx struct {
	manager   *Manager
	ended     chan struct{}
	waitsFor  *Tx
	scheduled bool
}

// Begin costs nothing, and End must follow.
func (m *Manager) Begin() *Tx { return &Tx{manager: m, ended: make(chan struct{})} }

// End comes after the catalog's commit or rollback, and frees the rows that it left unnamed.
func (tx *Tx) End() {
	m := tx.manager
	m.mu.Lock()
	for view, holder := range m.locks {
		if holder == tx {
			delete(m.locks, view)
		}
	}
	for _, g := range m.generations {
		if g.maker == tx {
			g.maker = nil
		}
	}
	close(tx.ended)
	m.mu.Unlock()
	m.sweep()
}

// Made reports whether a view's rows are this transaction's own. It may be nil.
func (tx *Tx) Made(r *model.Relation) bool {
	if tx == nil {
		return false
	}
	tx.manager.mu.Lock()
	defer tx.manager.mu.Unlock()
	g := tx.manager.generations[copyName(r)]
	return g != nil && g.maker == tx
}

// Lock waits until no other transaction is refreshing a view.
func (tx *Tx) Lock(ctx context.Context, view uint32) error {
	m := tx.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	for holder := m.locks[view]; holder != nil && holder != tx; holder = m.locks[view] {
		for other := holder; other != nil; other = other.waitsFor {
			if other == tx {
				return types.Errorf(pgerrcode.DeadlockDetected, "deadlock detected").
					WithDetail("Each of some transactions waits for a materialized view that another has refreshed.")
			}
		}
		tx.waitsFor = holder
		m.mu.Unlock()
		select {
		case <-holder.ended:
		case <-ctx.Done():
		}
		m.mu.Lock()
		if tx.waitsFor = nil; ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	m.locks[view] = tx
	return nil
}

// owner is the session in which a view's query runs. It has nothing of the client who asks,
// since the owner wrote the query and may have fewer rights.
type owner uint32

func (o owner) Roles() (_, _ uint32)          { return uint32(o), uint32(o) }
func (owner) Database() string                { return model.Administrator }
func (owner) SearchPath() string              { return pgdef.CatalogSchema }
func (owner) TempTables() []*plan.Table       { return nil }
func (owner) TempSource() fdw.Source          { return nil }
func (owner) SystemRows(string) []catalog.Row { return nil }

// expanding shows one materialized view to the binder as a plain view, under any name.
type expanding struct {
	*catalog.View
	view *plan.Table
}

func (e expanding) Table(_, _ string) (*plan.Table, error) { return e.view, nil }

// Opener runs a view's query, which is bound for its owner.
type Opener func(ctx context.Context, asOwner *catalog.View, bound *plan.Query) (fdw.Reader, error)

// Kernels gives the functions that a view's query has beside the engine's. None reaches a client's session.
func Kernels(asOwner *catalog.View) func(sig string) kernel.Kernel {
	return func(sig string) kernel.Kernel {
		if sig == "current_user()" {
			return kernel.Strict(func(*kernel.Site, []types.Value) (types.Value, error) {
				return asOwner.State.RoleName(asOwner.Role), nil
			})
		}
		return asOwner.Kernel(sig)
	}
}

// open is the Opener for the background, which has the view's own settings.
func (m *Manager) open(r *model.Relation) Opener {
	return func(ctx context.Context, view *catalog.View, bound *plan.Query) (_ fdw.Reader, err error) {
		env, now := types.DefaultEnv(), types.Micros(time.Now().UnixMicro())
		env.Names, env.TransactionStart, env.StatementStart = view, now, now
		env.DateStyle, env.IntervalStyle = r.View.DateStyle, r.View.IntervalStyle
		if env.Zone, err = types.LoadZone(r.View.Zone); err != nil {
			return nil, err
		}
		sources := func(ctx context.Context, table *plan.Table) (fdw.Source, error) {
			if table.Materialized {
				return m.Source(ctx, view.State, table)
			}
			return view.Source(ctx, table)
		}
		return m.runner.Open(ctx, query.Request{
			Query: bound, Env: env, Sources: sources, Copies: m.copies.For(view, env, sources), Kernels: Kernels(view), Pushdown: true,
		})
	}
}

// fill stores the result of a view's query under the view's generation, and gives the types that its columns have now.
func (m *Manager) fill(ctx context.Context, state *model.State, r *model.Relation, open Opener) (_ fdw.Copy, columns []types.Type, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client := m.catalog.NewClient(owner(r.Owner))
	view := client.View(ctx)
	view.Scope = client.Scope(state)
	plain := *state.Table(r.OID)
	plain.View, plain.Materialized = r.View, false
	const sql = "TABLE materialized"
	statements, err := sqlfront.Parse(sql)
	if err != nil {
		return nil, nil, err
	}
	bound, err := sqlfront.BindSelect(sqlfront.Context{Catalog: expanding{view, &plain}, Env: types.DefaultEnv(), Source: sql}, statements[0].Node)
	if err != nil {
		return nil, nil, err
	}
	bound.Reads = slices.DeleteFunc(bound.Reads, func(read *plan.Read) bool { return read.Table == &plain })
	if err := view.CheckReads(bound); err != nil {
		return nil, nil, err
	}
	for _, result := range bound.Results {
		columns = append(columns, result.Type)
	}
	began := time.Now().UTC()
	rows, err := open(ctx, view, bound)
	if err != nil {
		return nil, nil, err
	}
	defer rows.Close()
	stored, err := m.runner.Store().Create(ctx, copyName(r), columns)
	if err != nil {
		return nil, nil, err
	}
	err = stored.Write(ctx, func(to fdw.CopyWriter) ([]byte, error) {
		if err := insertAll(to, rows, columns); err != nil {
			return nil, err
		}
		return began.MarshalText()
	})
	if err != nil {
		m.runner.Store().Remove(copyName(r))
		return nil, nil, err
	}
	return stored, columns, nil
}

func insertAll(to fdw.CopyWriter, rows fdw.Reader, columns []types.Type) error {
	for {
		batch, err := rows.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		arrays := make([]arrow.Array, len(columns))
		for i, t := range columns {
			if arrays[i], err = types.InLayout(batch.Column(i), t); err != nil {
				return err
			}
		}
		if err := to.Insert(0, types.NewBatch(arrays, int(batch.NumRows()))); err != nil {
			return err
		}
	}
}

// rebuild makes the rows of a generation that this server lacks: one from --init, from
// another replica, or from before a loss of the disk.
func (m *Manager) rebuild(ctx context.Context, r *model.Relation) (fdw.Copy, error) {
	state := m.catalog.State()
	if state.Table(r.OID) == nil {
		return nil, context.Canceled
	}
	stored, columns, err := m.fill(ctx, state, r, m.open(r))
	if err == nil && !slices.Equal(columns, typesOf(r.Columns)) {
		m.runner.Store().Remove(copyName(r))
		return nil, types.Errorf(pgerrcode.DatatypeMismatch, `the columns of materialized view "%s" have new types, so it needs a REFRESH`, r.Name)
	}
	return stored, err
}

// Refresh gives a locked view new rows, or none if open is nil, and counts them. Others see
// them once the catalog commits. A column takes the type that its query gives now.
func (tx *Tx) Refresh(ctx context.Context, in catalog.Catalog, view uint32, open Opener) (rows int64, _ error) {
	m, state := tx.manager, in.State()
	before := model.Get[*model.Relation](state, view)
	if before == nil {
		return 0, errDropped
	}
	r := before.Copy()
	if r.Materialized = (&model.Materialization{}); open != nil {
		r.Materialized.Generation, r.Materialized.Refreshed = rand.Text(), time.Now().UTC()
		stored, columns, err := m.fill(ctx, state, r, open)
		if err != nil {
			return 0, err
		}
		for i, t := range columns {
			r.Columns[i].Type = t
		}
		g := &generation{ready: make(chan struct{}), cancel: func() {}, copy: stored, maker: tx}
		close(g.ready)
		m.mu.Lock()
		m.generations[copyName(r)], rows = g, stored.Rows(0)
		delete(m.failures, view)
		m.mu.Unlock()
	}
	return rows, in.Update(func(latest *model.State) (*model.State, error) {
		now := model.Get[*model.Relation](latest, view)
		switch {
		case now == nil || now.Materialized == nil || now.View.SQL != before.View.SQL:
			return nil, errDropped
		case tx.scheduled && copyName(now) != copyName(before): // another replica was faster
			return latest, nil
		}
		r.Materialized.Every, now = now.Materialized.Every, now.Copy()
		now.Materialized = r.Materialized
		if slices.Equal(typesOf(now.Columns), typesOf(r.Columns)) {
			return latest.With(now), nil
		}
		for i, column := range r.Columns {
			now.Columns[i].Type = column.Type
		}
		return m.catalog.Retype(latest.With(now)), nil
	})
}

var errDropped = types.Errorf(pgerrcode.SerializationFailure, "the materialized view was dropped or redefined during its refresh")

func (m *Manager) refreshOnSchedule(tx *Tx, r *model.Relation) error {
	_, err := tx.Refresh(m.ctx, m.catalog, r.OID, m.open(r))
	if errors.Is(err, errDropped) {
		return nil
	}
	return err
}
