package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw/types"
)

// Client calls one service. It is safe for concurrent use. A path starts with a slash, and its caller escapes it.
// Its errors are or wrap a *types.Error, unless they are the cause of a cancelled context.
type Client struct {
	server, role, base string
	user, password     string
	http               *http.Client
}

// Address is the service's URL. It holds no credentials.
func (c *Client) Address() string { return c.base }

// Get decodes the JSON at a path into reply.
func (c *Client) Get(ctx context.Context, path string, reply any) error {
	return c.Call(ctx, http.MethodGet, path, nil, reply)
}

// Post sends request as JSON, and decodes the answer into reply.
func (c *Client) Post(ctx context.Context, path string, request, reply any) error {
	return c.Call(ctx, http.MethodPost, path, request, reply)
}

// Call is Send for a small answer. A nil reply drops it, a *[]byte takes it as it is, and
// any other is decoded from JSON. Status 204 leaves reply alone.
func (c *Client) Call(ctx context.Context, method, path string, request, reply any) error {
	response, err := c.Send(ctx, method, path, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return c.Lost(ctx, err)
	}
	if raw, ok := reply.(*[]byte); ok {
		*raw = body
	} else if reply != nil && response.StatusCode != http.StatusNoContent {
		if err := json.Unmarshal(body, reply); err != nil {
			return c.Garbled(err)
		}
	}
	return nil
}

// Send gives a response with a status of success, whose body the caller closes. The request is
// nil, a []byte of JSON, or a value to encode.
func (c *Client) Send(ctx context.Context, method, path string, request any) (*http.Response, error) {
	body, encoded := request.([]byte)
	if !encoded && request != nil {
		var err error
		if body, err = json.Marshal(request); err != nil {
			return nil, err
		}
	}
	call, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, invalid("server %q has an invalid URL for its %s", c.server, c.role)
	}
	call.Header.Set("Content-Type", "application/json")
	call.Header.Set("User-Agent", "pgweave")
	if strings.HasPrefix(path, "/druid/v2") {
		call.Header["Idempotency-Key"] = nil // a query only reads, so net/http may repeat it if an idle connection was dead
	}
	if c.user != "" || c.password != "" {
		call.SetBasicAuth(c.user, c.password)
	}
	response, err := c.http.Do(call)
	if err != nil {
		return nil, c.unanswered(ctx, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, c.refused(response)
	}
	return response, nil
}

func (c *Client) unanswered(ctx context.Context, err error) error {
	failed, _ := errors.AsType[*net.OpError](err)
	if ctx.Err() != nil || errors.Is(err, io.EOF) || failed != nil && failed.Op != "dial" {
		return c.Lost(ctx, err)
	}
	return types.Errorf(pgerrcode.SQLClientUnableToEstablishSQLConnection, "could not connect to the %s of server %q", c.role, c.server).WithDetail("%v", err)
}

// Lost is the error for a body that could not be read to its end.
func (c *Client) Lost(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return relational.Lost(c.server, cause)
}

// Garbled is the error for a body that is cut off, or is not what Druid sends.
func (c *Client) Garbled(cause error) *types.Error {
	return types.Errorf(pgerrcode.ConnectionFailure, "the reply from the %s of server %q is incomplete or is not Druid's", c.role, c.server).WithDetail("%v", cause)
}

type statusError struct {
	status int
	cause  *types.Error
}

func (e *statusError) Error() string { return e.cause.Message }
func (e *statusError) Unwrap() error { return e.cause }

// Status is the HTTP status with which a service refused a call, or 0 for any other outcome.
func Status(err error) int {
	if refusal, ok := errors.AsType[*statusError](err); ok {
		return refusal.status
	}
	return 0
}

const longestMessage = 1000

func (c *Client) refused(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status alone is enough
	var failure struct{ Error, ErrorMessage, ErrorClass string }
	if json.Unmarshal(body, &failure) != nil && !bytes.HasPrefix(body, []byte("<")) {
		failure.Error = string(body)
	}
	message := strings.ReplaceAll(cmp.Or(failure.ErrorMessage, failure.Error, response.Status), "\x00", "")
	if c.password != "" {
		message = strings.ReplaceAll(message, c.password, "***")
	}
	message = strings.ToValidUTF8(message[:min(len(message), longestMessage)], "")
	cause := types.Errorf(pgerrcode.FDWError, "the %s of server %q failed: %s", c.role, c.server, message)
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized:
		cause = types.Errorf(pgerrcode.InvalidPassword, "the %s of server %q refused the login", c.role, c.server).
			WithHint("Check the user and the password of the user mapping.")
	case status == http.StatusForbidden:
		cause = types.Errorf(pgerrcode.InsufficientPrivilege, "permission denied by the %s of server %q", c.role, c.server).WithDetail("%s", message)
	case status == http.StatusTooManyRequests || strings.HasSuffix(failure.ErrorClass, "ResourceLimitExceededException"):
		cause.Code = pgerrcode.InsufficientResources
	case status == http.StatusGatewayTimeout:
		cause.Code = pgerrcode.QueryCanceled
	}
	return &statusError{response.StatusCode, cause}
}
