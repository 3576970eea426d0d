package document

import (
	"errors"
	"io"
	"iter"
)

// Chunk is some documents, end to end.
type Chunk struct {
	Bytes []byte
	Count int
}

// Add appends a copy of a document.
func (c *Chunk) Add(doc []byte) { c.Bytes, c.Count = append(c.Bytes, doc...), c.Count+1 }

// All yields the documents.
func (c Chunk) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := c.Bytes; len(rest) > 0 && yield(rest[:Size(rest)]); {
			rest = rest[Size(rest):]
		}
	}
}

// Stream yields documents.
type Stream interface {
	// Next returns io.EOF after the last chunk. A chunk is valid until the next call.
	Next() (Chunk, error)
	Close()
}

// Each visits a stream's documents until visit returns false, and closes it.
func Each(s Stream, visit func(doc []byte) bool) error {
	defer s.Close()
	for {
		chunk, err := s.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for doc := range chunk.All() {
			if !visit(doc) {
				return nil
			}
		}
	}
}

// Held is a stream of documents that are already in memory.
func Held(chunk Chunk) Stream { return &held{chunk} }

type held struct{ rest Chunk }

func (h *held) Next() (chunk Chunk, err error) {
	if chunk, h.rest = h.rest, (Chunk{}); chunk.Count == 0 {
		err = io.EOF
	}
	return chunk, err
}

func (h *held) Close() {}

// Collect copies all of a stream into one chunk, and closes it.
func Collect(s Stream) (all Chunk, err error) {
	err = Each(s, func(doc []byte) bool {
		all.Add(doc)
		return true
	})
	return all, err
}
