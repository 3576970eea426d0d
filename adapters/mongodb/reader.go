package mongodb

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/decode"
	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
	"github.com/pgweave/pgweave/fdw/types"
)

// reader decodes a stream of documents.
type reader struct {
	stream  document.Stream
	decoder *decode.Decoder
	skip    int64
	// identify, if set, finds the _id of a misfit that was read without it.
	identify func(*decode.Misfit) *decode.Misfit

	env     *types.Env
	lessons *lessons
	met     map[*schema.Column]map[bson.Type]bool
}

func (c *catalog) newReader(env *types.Env, stream document.Stream, layout decode.Layout) *reader {
	r := &reader{stream: stream, env: env, lessons: &c.lessons}
	r.decoder = decode.New(layout, r.meet)
	return r
}

// meet learns from the first misfit of each kind, and tells the client of the first in each column.
func (r *reader) meet(m *decode.Misfit) {
	if m.Column.Table == nil || r.met[m.Column][m.Value.Type] {
		return
	}
	if r.met == nil {
		r.met = map[*schema.Column]map[bson.Type]bool{}
	}
	if r.met[m.Column] == nil {
		r.met[m.Column] = map[bson.Type]bool{}
		if m.Column.Table.NullMisfits && r.env.Notice != nil {
			r.env.Notice(m.Notice())
		}
	}
	r.met[m.Column][m.Value.Type] = true
	r.lessons.add(m)
}

func (r *reader) Next() (arrow.RecordBatch, error) {
	for {
		chunk, err := r.stream.Next()
		if err != nil {
			return nil, err
		}
		batch, err := r.decoder.Decode(chunk)
		if m, ok := errors.AsType[*decode.Misfit](err); ok {
			if m.ID.Type == 0 && r.identify != nil {
				m = r.identify(m)
			}
			return nil, m.Raise()
		}
		if err != nil {
			return nil, err
		}
		skipped := min(r.skip, batch.NumRows())
		if r.skip -= skipped; skipped == batch.NumRows() {
			continue
		}
		if skipped > 0 {
			batch = batch.NewSlice(skipped, batch.NumRows())
		}
		return batch, nil
	}
}

func (r *reader) Close() { r.stream.Close() }
