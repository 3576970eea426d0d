package api

import (
	"context"
	"io"
	"net/http"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/pgweave/pgweave/adapters/internal/relational"
)

// limited bounds the calls that are open at once. The transport's own limit waits for
// ever, and queries that each hold one call and need another would never end.
type limited struct {
	*http.Transport
	server string
	free   *semaphore.Weighted
}

func (l limited) RoundTrip(call *http.Request) (*http.Response, error) {
	if call.Method == http.MethodDelete { // which cancels a query
		return l.Transport.RoundTrip(call)
	}
	release, err := relational.Acquire(call.Context(), l.server, func(ctx context.Context) (func(), error) {
		return sync.OnceFunc(func() { l.free.Release(1) }), l.free.Acquire(ctx, 1)
	})
	if err != nil {
		return nil, err
	}
	response, err := l.Transport.RoundTrip(call)
	if err != nil {
		release()
		return nil, err
	}
	response.Body = releasing{response.Body, release}
	return response, nil
}

type releasing struct {
	io.ReadCloser
	release func()
}

func (r releasing) Close() error {
	defer r.release()
	return r.ReadCloser.Close()
}
