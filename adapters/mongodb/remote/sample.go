package remote

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pgweave/pgweave/adapters/mongodb/document"
	"github.com/pgweave/pgweave/adapters/mongodb/schema"
)

// Rank orders the values of one column roughly as SQL does. One of its parts is zero.
type Rank struct {
	Number float64
	Text   string
}

// Compare orders two ranks.
func (r Rank) Compare(other Rank) int {
	return cmp.Or(cmp.Compare(r.Number, other.Number), cmp.Compare(r.Text, other.Text))
}

// Sample is one field of some random documents.
type Sample struct {
	Size   int            // the documents, also those where the field is null
	Values []SampledValue // in order
	facts  *Facts
}

// SampledValue is a scalar that is not null.
type SampledValue struct {
	Rank
	Raw bson.RawValue
}

type sampleKey struct {
	schema.Namespace
	field string
}

const (
	// Below leastSampled documents, too few can be drawn without a scan.
	leastSampled = 10_000
	large        = 50_000
	sampleLife   = 10 * time.Minute
	// maxSampled bounds the bytes of a sampled value.
	maxSampled = 256
)

// HasSamples reports whether FieldSample has anything to give.
func (f *Facts) HasSamples() bool { return f.Kind == schema.Ordinary && f.Documents >= leastSampled }

// Large reports whether the collection has samples, and is worth planning for.
func (f *Facts) Large() bool { return f.HasSamples() && f.Documents >= large }

// FieldSample draws up to a thousand documents. It draws again when they are old, or the collection has doubled.
func (c *Client) FieldSample(ctx context.Context, facts *Facts, path document.Path) (*Sample, error) {
	key := sampleKey{facts.Namespace, path.Dotted()}
	if cached, ok := c.cache.samples.Load(key); ok {
		if s := cached.(*Sample); time.Since(s.facts.loaded) < sampleLife && facts.Documents < 2*s.facts.Documents {
			return s, nil
		}
	}
	stream, err := c.Read(ctx, Request{Namespace: facts.Namespace, Stages: []Stage{
		{Key: "$sample", Value: bson.M{"size": min(DefaultSample, int(facts.Documents)/randomShare)}}, {Key: "$project", Value: bson.M{key.field: 1}},
	}})
	if err != nil {
		return nil, err
	}
	s := &Sample{facts: facts}
	err = document.Each(stream, func(doc []byte) bool {
		if v := document.Of(doc).At(path); !v.Null() && !v.Nested() && len(v.Data) <= maxSampled {
			s.Values = append(s.Values, SampledValue{rankOf(v), kept(v)})
		}
		s.Size++
		return true
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(s.Values, func(a, b SampledValue) int { return a.Compare(b.Rank) })
	c.cache.samples.Store(key, s)
	return s, nil
}

func rankOf(v document.Value) Rank {
	text, _ := document.AppendText(nil, v)
	switch v.Type {
	case bson.TypeDateTime:
		return Rank{Number: float64(v.Int())}
	case bson.TypeBoolean:
		return Rank{Number: float64(v.Data[0])}
	case bson.TypeBinary:
		return Rank{Text: string(v.Bytes())}
	case bson.TypeInt32, bson.TypeInt64, bson.TypeDouble, bson.TypeDecimal128:
		n, _ := strconv.ParseFloat(string(text), 64)
		return Rank{Number: n}
	}
	return Rank{Text: string(text)}
}
