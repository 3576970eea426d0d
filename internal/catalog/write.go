package catalog

import (
	"context"
	"slices"

	"github.com/pgweave/pgweave/internal/catalog/model"
)

// CommitWith is Commit for a transaction that also wrote to a source, which commits first.
// No refresh of the imports whose tables it made or dropped runs in between.
func (c *Client) CommitWith(ctx context.Context, commitSource func() error) error {
	if c.pending.changed == nil {
		return commitSource()
	}
	var imports []uint32
	put, removed := c.pending.changed.Changes(c.pending.base)
	for _, object := range slices.Concat(put, removed) {
		if r, ok := object.(*model.Relation); ok && r.Import != 0 {
			imports = append(imports, r.Import)
		}
	}
	slices.Sort(imports)
	for _, oid := range slices.Compact(imports) {
		done, err := c.Store.takeTurn(ctx, oid)
		if err != nil {
			return err
		}
		defer done()
	}
	if _, err := c.pending.applyTo(c.Store.State()); err != nil {
		return err
	}
	if err := commitSource(); err != nil {
		return err
	}
	return c.Commit()
}

// takeTurn waits until no refresh of an object runs, and keeps others out until done.
func (s *Store) takeTurn(ctx context.Context, oid uint32) (done func(), _ error) {
	stored, _ := s.refreshing.LoadOrStore(oid, make(chan struct{}, 1))
	turn := stored.(chan struct{})
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
