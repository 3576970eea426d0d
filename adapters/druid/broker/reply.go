package broker

import (
	"context"
	"crypto/rand"
	"encoding/json/jsontext"
	"errors"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/pgweave/pgweave/adapters/druid/api"
	"github.com/pgweave/pgweave/fdw/types"
)

const cancelTimeout = 5 * time.Second

// reply is the JSON array that answers a native query, as it arrives.
type reply struct {
	ctx    context.Context
	client *api.Client
	id     string
	hangUp context.CancelFunc

	begun    chan struct{} // the rest is set when it is closed
	response *http.Response
	decoder  *jsontext.Decoder
	err      error // of the request, or of the connection
}

// send does not wait for the answer. The caller ends the reply with release or each.
func (b *Broker) send(ctx context.Context, query object) *reply {
	r := &reply{client: b.client, id: "pgweave-" + rand.Text(), begun: make(chan struct{})}
	r.ctx, r.hangUp = context.WithCancel(ctx)
	// Of these, a cluster's own defaults could give a short or a wrong answer.
	settings := object{"queryId": r.id, "returnPartialResults": false, "bySegment": false}
	own, _ := query["context"].(object)
	maps.Copy(settings, own)
	query = maps.Clone(query)
	query["context"] = settings
	go func() {
		defer close(r.begun)
		if r.response, r.err = b.client.Send(r.ctx, http.MethodPost, queryPath, query); r.err == nil {
			r.decoder = jsontext.NewDecoder(r, jsontext.AllowDuplicateNames(true))
		}
	}()
	return r
}

// begin waits until the array has opened.
func (r *reply) begin() error {
	if <-r.begun; r.err != nil {
		return r.err
	}
	return r.explain(expect(r.decoder, '['))
}

// Read lets a failure of the connection be told from a reply that ends too soon.
func (r *reply) Read(p []byte) (int, error) {
	n, err := r.response.Body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = r.client.Lost(r.ctx, err)
	}
	return n, err
}

// more gives nil before an element, and io.EOF only after the whole reply. When a query
// fails after its first rows, Druid just ends the body, and says so in a trailer.
func (r *reply) more() error {
	if r.decoder.PeekKind() != ']' {
		return nil
	}
	if err := expect(r.decoder, ']'); err != nil {
		return r.explain(err)
	}
	if _, err := r.decoder.ReadToken(); !errors.Is(err, io.EOF) || r.response.Trailer.Get("X-Druid-Response-Complete") == "false" {
		return r.explain(errors.New("its end is not marked as complete"))
	}
	return io.EOF
}

// explain words a failure to read the reply. It never gives io.EOF.
func (r *reply) explain(err error) error {
	if _, worded := errors.AsType[*types.Error](err); worded || err == nil {
		return err
	}
	if r.err != nil {
		return r.err
	}
	if cause := r.response.Trailer.Get("X-Error-Message"); cause != "" {
		err = errors.New(cause)
	}
	return r.client.Garbled(err)
}

// each calls read for every element, and ends the reply.
func (r *reply) each(read func() error) error {
	err := r.begin()
	for err == nil {
		if err = r.more(); err == nil {
			err = r.explain(read())
		}
	}
	finished := errors.Is(err, io.EOF)
	if r.Release(finished); finished {
		return nil
	}
	return err
}

// Release frees the connection, and tells Druid to stop a query that has not finished.
func (r *reply) Release(finished bool) {
	r.hangUp()
	if <-r.begun; r.response != nil {
		_ = r.response.Body.Close()
	}
	if !finished {
		go func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), cancelTimeout)
			defer cancel()
			_ = r.client.Call(ctx, http.MethodDelete, queryPath+"/"+r.id, nil, nil) // nobody waits for the outcome
		}()
	}
}

var errShape = errors.New("it does not have the form of a result")

func expect(decoder *jsontext.Decoder, kind jsontext.Kind) error {
	token, err := decoder.ReadToken()
	if err == nil && token.Kind() != kind {
		return errShape
	}
	return err
}

// eachMember walks an object. Each call of read consumes one value.
func eachMember(decoder *jsontext.Decoder, read func(name string) error) error {
	err := expect(decoder, '{')
	for err == nil && decoder.PeekKind() != '}' {
		var name jsontext.Token
		if name, err = decoder.ReadToken(); err == nil {
			err = read(name.String())
		}
	}
	if err != nil {
		return err
	}
	return expect(decoder, '}')
}
