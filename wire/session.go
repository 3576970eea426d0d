// Package wire speaks version 3.0 of PostgreSQL's protocol. It knows no SQL:
// statements and portals belong to a Session, because PREPARE and DECLARE share
// their names.
package wire

import "github.com/pgweave/pgweave/fdw/types"

// Handler admits clients.
type Handler interface {
	// Verifier gives a user's password as NewVerifier stores it, or "" if that user
	// cannot log in.
	Verifier(user string) string
	// Start serves a client that has proved its password.
	Start(*Conn, Startup) (Session, error)
}

// Startup is what a client asks for when it connects.
type Startup struct {
	User, Database string
	Verifier       string            // of the password that it has proved
	Parameters     map[string]string // all the others
}

// Session answers one client's messages. Only Cancel is called concurrently.
type Session interface {
	// Query runs a simple query, and sends each statement's result to the Conn.
	Query(sql string) error
	Parse(name, sql string, params []types.OID) error
	Bind(Binding) error
	// DescribeStatement and DescribePortal give nil columns for a statement that
	// returns no rows. Parameters that are not nil are described even ahead of an error.
	DescribeStatement(name string) ([]types.OID, []Column, error)
	DescribePortal(name string) ([]Column, error)
	// Execute sends up to limit rows of a portal, or all of them if limit is 0.
	Execute(portal string, limit int64) error
	CloseStatement(name string)
	ClosePortal(name string)
	// Sync ends an implicit transaction.
	Sync() error
	// Abort follows each error that the client is told of.
	Abort()
	// Ready precedes each wait for the client's next query.
	Ready() Status
	// Cancel stops the statement that is running, if there is one.
	Cancel()
	Close()
}

// Status is the state of a client's transaction.
type Status byte

// The states of a transaction.
const (
	Idle          Status = 'I'
	InTransaction Status = 'T'
	Failed        Status = 'E'
)

// Binding makes a portal from a statement. Params are valid until Bind returns,
// and a nil one is NULL.
type Binding struct {
	Portal, Statement string
	Params            [][]byte
	ParamFormats      Formats
	ResultFormats     Formats
}

// Formats tells which values are binary: it has no code, one for all the values,
// or one for each.
type Formats []int16

// Fits reports whether the formats can describe so many values.
func (f Formats) Fits(values int) bool { return len(f) <= 1 || len(f) == values }

// Binary reports whether value i is binary.
func (f Formats) Binary(i int) bool { return len(f) > 0 && f[min(i, len(f)-1)] == 1 }

// Column is one column of a result.
type Column struct {
	Name   string
	Type   types.Type
	Table  uint32
	Number int16
	Binary bool
}
