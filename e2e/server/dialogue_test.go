// Package server_test checks the built binary as a server: its protocol, its clients'
// state, its flags, and how it takes bad input.
package server_test

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pgweave/pgweave/fdw/types"
)

const patience = time.Minute

// dialogue is a connection that sends messages one by one, and words the answers.
type dialogue struct {
	t testing.TB
	net.Conn
	frontend *pgproto3.Frontend
	awaited  int // ReadyForQuery messages
}

func dial(t testing.TB, url string) *dialogue {
	t.Helper()
	conn := must(pgconn.Connect(t.Context(), url))(t)
	check(t, conn.SyncConn(t.Context())) // after a slow write, the driver's own reader would take the first answer
	hijacked := must(conn.Hijack())(t)
	t.Cleanup(func() { _ = hijacked.Conn.Close() })
	return &dialogue{t: t, Conn: hijacked.Conn, frontend: pgproto3.NewFrontend(hijacked.Conn, hijacked.Conn)}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// send queues a message. A line that does not start with a message's name is a simple query.
//
//	Parse NAME[:OID,OID] SQL
//	Bind PORTAL STATEMENT [VALUE...] [formats=0,1] [results=0,1]
//	Describe S|P NAME, Close S|P NAME, Execute PORTAL [LIMIT], Sync, Flush
//	CopyData "TEXT", CopyDone, CopyFail, Query "SQL"
//
// The name "-" is the empty one. A value may be NULL, or quoted as in Go.
func (d *dialogue) send(line string) {
	kind, rest, _ := strings.Cut(line, " ")
	words := strings.Fields(rest)
	name := func(i int) string { return strings.TrimPrefix(words[i], "-") }
	switch kind {
	case "Parse":
		statement, oids, _ := strings.Cut(name(0), ":")
		d.frontend.Send(&pgproto3.Parse{Name: statement, Query: strings.TrimPrefix(rest[len(words[0]):], " "), ParameterOIDs: numbers[uint32](oids)})
	case "Bind":
		d.frontend.Send(bind(name(0), name(1), words[2:]))
	case "Describe":
		d.frontend.Send(&pgproto3.Describe{ObjectType: words[0][0], Name: name(1)})
	case "Close":
		d.frontend.Send(&pgproto3.Close{ObjectType: words[0][0], Name: name(1)})
	case "Execute":
		d.frontend.Send(&pgproto3.Execute{Portal: name(0), MaxRows: append(numbers[uint32](strings.Join(words[1:], "")), 0)[0]})
	case "Flush":
		d.frontend.Send(&pgproto3.Flush{})
	case "CopyData":
		d.frontend.Send(&pgproto3.CopyData{Data: unquoted(rest)})
	case "CopyDone":
		d.frontend.Send(&pgproto3.CopyDone{})
	case "CopyFail":
		d.frontend.Send(&pgproto3.CopyFail{Message: "no more"})
	case "Sync":
		d.frontend.Send(&pgproto3.Sync{})
		d.awaited++
	case "Query":
		line = string(unquoted(rest))
		fallthrough
	default:
		d.frontend.Send(&pgproto3.Query{String: line})
		d.awaited++
	}
}

func bind(portal, statement string, words []string) *pgproto3.Bind {
	m := &pgproto3.Bind{DestinationPortal: portal, PreparedStatement: statement}
	for _, word := range words {
		switch key, list, _ := strings.Cut(word, "="); key {
		case "formats":
			m.ParameterFormatCodes = numbers[int16](list)
		case "results":
			m.ResultFormatCodes = numbers[int16](list)
		case "NULL":
			m.Parameters = append(m.Parameters, nil)
		default:
			m.Parameters = append(m.Parameters, unquoted(word))
		}
	}
	return m
}

func numbers[T int16 | uint32](list string) (all []T) {
	for word := range strings.SplitSeq(list, ",") {
		if n, err := strconv.Atoi(word); err == nil {
			all = append(all, T(n))
		}
	}
	return all
}

func unquoted(word string) []byte {
	if text, err := strconv.Unquote(word); err == nil {
		word = text
	}
	return append([]byte{}, word...)
}

const separator = " · "

// answer reads until the server waits for the client, or for so many messages if it owes no ReadyForQuery.
func (d *dialogue) answer(messages int) string {
	_ = d.SetDeadline(time.Now().Add(patience))
	_ = d.frontend.Flush() // a server that has hung up may have said why
	var said []string
	settings := 0
	for counted := d.awaited == 0; d.awaited > 0 || counted && len(said) < messages; {
		message, err := d.frontend.Receive()
		if err != nil {
			return strings.Join(append(said, "Closed"), separator)
		}
		said = append(said, word(message))
		switch message.(type) {
		case *pgproto3.ParameterStatus:
			settings++
			slices.Sort(said[len(said)-settings:]) // their order means nothing
		case *pgproto3.ReadyForQuery:
			d.awaited, settings = d.awaited-1, 0
		case *pgproto3.CopyInResponse:
			return strings.Join(said, separator)
		}
	}
	return strings.Join(said, separator)
}

func (d *dialogue) say(lines ...string) string {
	for _, line := range lines {
		d.send(line)
	}
	return d.answer(0)
}

func (d *dialogue) expect(want string, lines ...string) {
	d.t.Helper()
	if got := d.say(lines...); !strings.Contains(got, want) {
		d.t.Fatalf("%.200q\n got: %.2000s\nwant: %s", lines, got, want)
	}
}

// word leaves out what may differ between servers: the text of errors, and the OIDs of tables.
func word(message pgproto3.BackendMessage) string {
	var parts []string
	switch m := message.(type) {
	case *pgproto3.ReadyForQuery:
		return "Ready " + string(m.TxStatus)
	case *pgproto3.CommandComplete:
		return string(m.CommandTag)
	case *pgproto3.ErrorResponse:
		return m.Severity + " " + m.Code
	case *pgproto3.NoticeResponse:
		return m.Severity + " " + m.Code
	case *pgproto3.ParameterStatus:
		return m.Name + "=" + m.Value
	case *pgproto3.CopyData:
		return strconv.Quote(string(m.Data))
	case *pgproto3.CopyOutResponse:
		return fmt.Sprint("CopyOut ", m.OverallFormat, m.ColumnFormatCodes)
	case *pgproto3.CopyInResponse:
		return fmt.Sprint("CopyIn ", m.OverallFormat, m.ColumnFormatCodes)
	case *pgproto3.ParameterDescription:
		return fmt.Sprint("Parameters ", m.ParameterOIDs)
	case *pgproto3.DataRow:
		for _, value := range m.Values {
			parts = append(parts, cell(value))
		}
		return "(" + strings.Join(parts, "|") + ")"
	case *pgproto3.RowDescription:
		for _, field := range m.Fields {
			parts = append(parts, column(field))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3.")
}

func cell(value []byte) string {
	if value == nil {
		return "NULL"
	}
	quoted := strconv.Quote(string(value))
	return quoted[1 : len(quoted)-1]
}

func column(f pgproto3.FieldDescription) string {
	t := types.Type{OID: types.OID(f.DataTypeOID), Mod: f.TypeModifier}
	text := string(f.Name) + " " + t.String()
	if f.DataTypeSize != t.OID.Size() {
		text += fmt.Sprint(" of size ", f.DataTypeSize)
	}
	if f.TableOID != 0 {
		text += fmt.Sprint(" #", f.TableAttributeNumber)
	}
	if f.Format == pgproto3.BinaryFormat {
		text += " binary"
	}
	return text
}
