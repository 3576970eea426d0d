package wire

import (
	"io"
	"sync/atomic"
)

const (
	probeBytes  = 16 << 10
	probeChunks = 64
)

// input reads from a client. While a statement runs nobody reads, so nobody would
// see the client leave: probe then reads ahead, and keeps what it finds for Read.
type input struct {
	source io.Reader
	turn   chan struct{} // held by whoever reads from source
	ahead  chan []byte
	rest   []byte      // of the chunk last taken from ahead
	lively atomic.Bool // Read has been called since the last probe
}

func newInput(source io.Reader) *input {
	return &input{source: source, turn: make(chan struct{}, 1), ahead: make(chan []byte, probeChunks)}
}

func (in *input) Read(p []byte) (int, error) {
	in.lively.Store(true)
	for len(in.rest) == 0 {
		select {
		case in.rest = <-in.ahead:
		case in.turn <- struct{}{}:
			if len(in.ahead) == 0 {
				n, err := in.source.Read(p)
				<-in.turn
				return n, err
			}
			<-in.turn
		}
	}
	n := copy(p, in.rest)
	in.rest = in.rest[n:]
	return n, nil
}

// probe starts one read unless others are being made, and calls gone if it fails.
func (in *input) probe(gone func(error)) {
	if in.lively.Swap(false) {
		return
	}
	select {
	case in.turn <- struct{}{}:
	default:
		return
	}
	go func() {
		defer func() { <-in.turn }()
		if len(in.ahead) == cap(in.ahead) {
			return
		}
		chunk := make([]byte, probeBytes)
		n, err := in.source.Read(chunk)
		if n > 0 {
			in.ahead <- chunk[:n]
		}
		if err != nil {
			gone(err)
		}
	}()
}
