package types

import "time"

// Env is the part of a client's state that values depend on. It does not change
// while a statement runs, and is read by several goroutines.
type Env struct {
	Zone             *time.Location
	DateStyle        string // as SHOW prints it: "ISO, MDY"
	IntervalStyle    string // "postgres", "iso_8601", ...
	ExtraFloatDigits int
	ByteaEscape      bool   // bytea_output = escape
	DruidRead        string // pgweave.druid_read: "auto", "broker" or "segments"

	TransactionStart Micros
	StatementStart   Micros

	Names  Names
	Notice func(*Error) // sends the client a notice; nil drops it
}

// Names converts the values of regclass and its kin to and from text.
type Names interface {
	ObjectName(kind OID, object uint32) string
	ObjectID(kind OID, name string) (uint32, error)
}

// DefaultEnv has PostgreSQL's default settings, in UTC.
func DefaultEnv() *Env {
	return &Env{Zone: time.UTC, DateStyle: "ISO, MDY", IntervalStyle: "postgres", ExtraFloatDigits: 1, DruidRead: "auto"}
}

// InUTC reports whether the client's zone is UTC. Every name of UTC loads as time.UTC
// or as a zone without transitions.
func (e *Env) InUTC() bool {
	epoch := time.Unix(0, 0).In(e.Zone)
	_, offset := epoch.Zone()
	start, end := epoch.ZoneBounds()
	return offset == 0 && start.IsZero() && end.IsZero()
}

// ZoneOf is the client's zone for timestamptz, and nil for any other type.
func (e *Env) ZoneOf(t OID) *time.Location {
	if t == TimestampTZ {
		return e.Zone
	}
	return nil
}

// Today is the date in the client's zone when the transaction started.
func (e *Env) Today() Days {
	today, _ := e.TransactionStart.In(e.Zone).Split()
	return today
}
