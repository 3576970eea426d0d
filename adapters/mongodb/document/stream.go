package document

import (
	"errors"
	"io"
	"iter"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// Chunk is some documents, as the elements of an array, which is how a server sends them.
type Chunk struct {
	Bytes []byte
	Count int
}

// ChunkOf is the chunk of an array of documents, which it does not copy.
func ChunkOf(array []byte) Chunk {
	c := Chunk{Bytes: Of(array).Elements()}
	for range c.All() {
		c.Count++
	}
	return c
}

// Extend adds room for a document, which the caller must fill.
func (c *Chunk) Extend(size int) []byte {
	c.Bytes = append(slices.Grow(c.Bytes, 2+size), byte(bson.TypeEmbeddedDocument), 0)
	start := len(c.Bytes)
	c.Bytes, c.Count = c.Bytes[:start+size], c.Count+1
	return c.Bytes[start:]
}

// Add appends a copy of a document.
func (c *Chunk) Add(doc []byte) { copy(c.Extend(len(doc)), doc) }

// All yields the documents.
func (c Chunk) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := c.Bytes; len(rest) > 0; {
			start := 2
			for rest[start-1] != 0 {
				start++
			}
			end := start + Size(rest[start:])
			if !yield(rest[start:end]) {
				return
			}
			rest = rest[end:]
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
