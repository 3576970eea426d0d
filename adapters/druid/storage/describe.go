package storage

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pgweave/pgweave/adapters/druid/schema"
	"github.com/pgweave/pgweave/adapters/druid/segment"
	"github.com/pgweave/pgweave/adapters/druid/timeline"
	"github.com/pgweave/pgweave/fdw/plan"
)

// KindOf is the kind in which a segment stores a column. It is for use inside the segment's Guard.
func KindOf(stored *segment.Segment, name string) schema.Kind {
	switch column := stored.Column(name).(type) {
	case *segment.Longs:
		return schema.KindOf(name, "LONG", false)
	case *segment.Doubles:
		return schema.Double
	case *segment.Floats:
		return schema.Float
	case *segment.Strings:
		if values := column.Dictionary(); values.Len() == 1 && values.HasNull() && !column.MultiValue() {
			return schema.None // as Druid stores a column whose type it could not discover
		}
		return schema.KindOf(name, "STRING", column.MultiValue())
	case *segment.Variants:
		return schema.KindOf(name, column.Type, false)
	case *segment.Documents:
		return schema.JSON
	case *segment.Complex:
		return schema.Complex
	}
	return schema.None
}

const describedAtOnce = 4

// Columns describes the table that the pieces make up, from their files alone.
func (s *Store) Columns(ctx context.Context, pieces []timeline.Piece) ([]plan.TableColumn, error) {
	var mutex sync.Mutex
	names, kinds := make([][]string, len(pieces)), map[string]schema.Kind{schema.TimeColumn: schema.Time}
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(describedAtOnce)
	for i, piece := range pieces {
		reads.Go(func() error {
			opened, err := s.Open(ctx, piece.Segment)
			if err != nil {
				return err
			}
			defer opened.Release()
			mutex.Lock()
			defer mutex.Unlock()
			names[i] = opened.Names()
			return opened.Guard(func() error {
				for _, name := range names[i] {
					kinds[name] = schema.Merge(kinds[name], KindOf(opened.Segment, name))
				}
				return nil
			})
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	var columns []plan.TableColumn
	for _, ofPiece := range append([][]string{{schema.TimeColumn}}, names...) {
		for _, name := range ofPiece {
			if kind, first := kinds[name]; first {
				columns = append(columns, schema.Describe(name, kind))
				delete(kinds, name)
			}
		}
	}
	return columns, nil
}

// Rows counts the visible rows of a piece.
func (s *Store) Rows(ctx context.Context, piece timeline.Piece) (rows int64, err error) {
	opened, err := s.Open(ctx, piece.Segment)
	if err != nil {
		return 0, err
	}
	defer opened.Release()
	err = opened.Guard(func() error {
		times := opened.Time().Cursor()
		defer times.Close()
		for row := range opened.Rows() {
			if at := times.At(row); piece.Visible.Start <= at && at < piece.Visible.End {
				rows++
			}
		}
		return nil
	})
	return rows, err
}
