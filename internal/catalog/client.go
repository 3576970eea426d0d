package catalog

import (
	"context"
	"maps"
	"sync/atomic"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/catalog/system"
)

// TempSchema is the Schema of a temporary table.
const TempSchema = system.TempSchema

// Row is a row of a system table, by column name. A column that it lacks is NULL.
type Row = system.Row

// Session is what only a client's session knows.
type Session interface {
	// Roles gives the session's user, and the role whose privileges apply now.
	Roles() (session, current uint32)
	Database() string
	SearchPath() string // as SHOW prints it
	// TempTables returns a slice that never changes afterwards.
	TempTables() []*plan.Table
	TempSource() fdw.Source
	// SystemRows gives the rows of pg_settings, pg_stat_activity, pg_stat_ssl, pg_stat_progress_copy,
	// pg_cursors and pg_prepared_statements. Any goroutine may call it while a statement runs.
	SystemRows(table string) []Row
}

// Client is one connection's use of the catalog, with the DDL that it has not
// committed yet. One goroutine uses it at a time.
type Client struct {
	Store   *Store
	session Session
	pending Mark
	known   atomic.Pointer[model.State] // pending.changed
}

// Mark is the uncommitted DDL of a transaction at one moment.
type Mark struct{ base, changed *model.State }

func (m Mark) applyTo(latest *model.State) (*model.State, error) {
	if m.changed == nil {
		return latest, nil
	}
	return m.changed.Rebase(m.base, latest)
}

// NewClient starts a connection's use of the catalog.
func (s *Store) NewClient(session Session) *Client { return &Client{Store: s, session: session} }

// State is the latest catalog with the client's own changes.
func (c *Client) State() *model.State {
	latest := c.Store.State()
	if c.pending.changed == nil {
		return latest
	}
	// After a conflict the client keeps its own state, and Commit reports it.
	if merged, err := c.pending.changed.Rebase(c.pending.base, latest); err == nil {
		c.setPending(Mark{latest, merged})
	}
	return c.pending.changed
}

// Known is State for other goroutines, while a statement runs.
func (c *Client) Known() *model.State {
	if own := c.known.Load(); own != nil {
		return own
	}
	return c.Store.State()
}

func (c *Client) setPending(mark Mark) {
	c.pending = mark
	c.known.Store(mark.changed)
}

// Update adds to the transaction the state that change makes of the client's.
func (c *Client) Update(change func(*model.State) (*model.State, error)) error {
	before := c.State()
	base := c.pending.base
	if base == nil {
		base = before
	}
	after, err := change(before)
	if err == nil && after != before {
		c.setPending(Mark{base, after})
	}
	return err
}

// Commit stores the transaction's DDL and shows it to everyone. If it fails, the DDL is undone.
func (c *Client) Commit() error {
	if c.pending.changed == nil {
		return nil
	}
	defer c.Rollback()
	return c.Store.Update(c.pending.applyTo)
}

// CommitInit is Commit for --init. No crash parts the DDL from its record.
func (c *Client) CommitInit(record InitRecord) error {
	defer c.Rollback()
	return c.Store.update(c.pending.applyTo, func(next *settings) { next.Init = maps.Clone(record) })
}

// Rollback undoes the transaction's DDL.
func (c *Client) Rollback() { c.setPending(Mark{}) }

// Mark is for a savepoint.
func (c *Client) Mark() Mark { return c.pending }

// RollbackTo undoes the DDL since a savepoint.
func (c *Client) RollbackTo(mark Mark) { c.setPending(mark) }

// View shows the catalog to one statement, which ctx belongs to.
func (c *Client) View(ctx context.Context) *View {
	return &View{ctx: ctx, client: c, Scope: c.Scope(c.State())}
}

// Scope resolves the client's names in a given state.
func (c *Client) Scope(state *model.State) *system.Scope {
	user, role := c.session.Roles()
	return &system.Scope{
		State: state, Wrappers: c.Store.wrappers,
		SessionUser: user, Role: role, Database: c.session.Database(), SearchPath: c.session.SearchPath(),
		Temp: c.session.TempTables(), SessionRows: c.session.SystemRows,
	}
}
