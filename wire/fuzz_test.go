package wire

import (
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
)

// scripted is a client on loopback that sends its input and hangs up.
type scripted struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func script(input []byte) *scripted {
	socket, _ := net.Pipe()
	return &scripted{Conn: socket, in: bytes.NewReader(input)}
}

func (s *scripted) Read(p []byte) (int, error)  { return s.in.Read(p) }
func (s *scripted) Write(p []byte) (int, error) { return s.out.Write(p) }
func (*scripted) RemoteAddr() net.Addr          { return &net.TCPAddr{IP: net.IPv6loopback} }

func encoded(messages ...pgproto3.FrontendMessage) (data []byte) {
	for _, message := range messages {
		data, _ = message.Encode(data)
	}
	return data
}

// FuzzLogin sends anything but the password, which must never start a session.
func FuzzLogin(f *testing.F) {
	start := &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion32, Parameters: map[string]string{"user": "ann", "_pq_.x": ""}}
	f.Add(encoded(&pgproto3.GSSEncRequest{}, start,
		&pgproto3.SASLInitialResponse{AuthMechanism: mechanism, Data: []byte("n,,n=,r=abc")}, &pgproto3.SASLResponse{Data: []byte("c=biws,r=abc,p=AAAA")}))
	f.Add(encoded(&pgproto3.SSLRequest{}, start))
	f.Add(encoded(&pgproto3.CancelRequest{ProcessID: 1, SecretKey: []byte("abcd")}))
	f.Add([]byte{tlsHandshakeRecord, 3, 1, 0, 1, 0})
	server := newFixture(f, "secret")
	gate := server.newGate(server.Certificate)
	f.Fuzz(func(t *testing.T, input []byte) {
		c := newConn(script(input))
		defer c.close()
		if server.login(c, gate) == nil || c.session != nil {
			t.Error("logged in")
		}
	})
}

// FuzzMessages sends anything after the login, and must get whole messages and no internal error.
func FuzzMessages(f *testing.F) {
	f.Add(encoded(
		&pgproto3.Parse{Name: "s", Query: "q", ParameterOIDs: []uint32{23}},
		&pgproto3.Bind{Parameters: [][]byte{nil, {1}}, ParameterFormatCodes: []int16{1}, ResultFormatCodes: []int16{0, 1}},
		&pgproto3.Describe{ObjectType: 'S'}, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Close{ObjectType: 'P'},
		&pgproto3.Execute{Portal: "\xff", MaxRows: 1}, &pgproto3.Flush{}, &pgproto3.Sync{}, &pgproto3.Terminate{}))
	f.Add(encoded(&pgproto3.Query{String: "copy"}, &pgproto3.CopyData{Data: []byte("a")}, &pgproto3.CopyDone{},
		&pgproto3.Query{String: "copy"}, &pgproto3.CopyFail{}, &pgproto3.FunctionCall{Arguments: [][]byte{{1}}}, &pgproto3.PasswordMessage{}))
	f.Fuzz(func(t *testing.T, input []byte) {
		if bytes.Contains(input, []byte("panic")) {
			t.Skip()
		}
		client := script(input)
		c := newConn(client)
		defer c.close()
		c.session, _ = handler("").Start(c, Startup{})
		c.sayGoodbye((&Server{Limits: DefaultLimits}).answerMessages(c))

		answers := client.out.Bytes()
		for frontend := pgproto3.NewFrontend(&client.out, nil); len(answers) > 0; {
			message, err := frontend.Receive()
			check(t, err)
			if failure, ok := message.(*pgproto3.ErrorResponse); ok && failure.Code == "XX000" {
				t.Fatal(failure.Message)
			}
			whole, err := message.Encode(nil)
			check(t, err)
			answers = answers[len(whole):]
		}
	})
}
