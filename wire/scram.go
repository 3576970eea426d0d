package wire

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/pgweave/pgweave/fdw/types"
)

const (
	mechanism      = "SCRAM-SHA-256"
	boundMechanism = "SCRAM-SHA-256-PLUS"
	iterations     = 4096
	saltBytes      = 16
)

// NewVerifier turns a password into what is stored of it, in PostgreSQL's form.
func NewVerifier(password string) (string, error) {
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		// Clients use a password that SASLprep refuses as it is.
		if client, err = scram.SHA256.NewClientUnprepped("", password, ""); err != nil {
			return "", err
		}
	}
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt)
	stored, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: string(salt), Iters: iterations})
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("%s$%d:%s$%s:%s", mechanism, iterations, encode(salt), encode(stored.StoredKey), encode(stored.ServerKey)), err
}

// IsVerifier reports whether text is a verifier rather than a password.
func IsVerifier(text string) bool {
	_, ok := parseVerifier(text)
	return ok
}

func parseVerifier(verifier string) (scram.StoredCredentials, bool) {
	parts := strings.FieldsFunc(verifier, func(r rune) bool { return r == '$' || r == ':' })
	if len(parts) != 5 || parts[0] != mechanism {
		return scram.StoredCredentials{}, false
	}
	count, countErr := strconv.Atoi(parts[1])
	salt, saltErr := base64.StdEncoding.DecodeString(parts[2])
	storedKey, storedErr := base64.StdEncoding.DecodeString(parts[3])
	serverKey, serverErr := base64.StdEncoding.DecodeString(parts[4])
	credentials := scram.StoredCredentials{
		KeyFactors: scram.KeyFactors{Salt: string(salt), Iters: count}, StoredKey: storedKey, ServerKey: serverKey,
	}
	return credentials, errors.Join(countErr, saltErr, storedErr, serverErr) == nil
}

// gate holds what logins need from the server's certificate.
type gate struct {
	tls, directTLS *tls.Config
	binding        scram.ChannelBinding
	secret         []byte
	throttle       *throttle
}

func (s *Server) newGate(certificate tls.Certificate) *gate {
	g := &gate{secret: []byte(s.DecoyKey), throttle: &s.throttle, tls: &tls.Config{
		Certificates: []tls.Certificate{certificate}, NextProtos: []string{alpnProtocol}, MinVersion: tls.VersionTLS12,
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
	}}
	// A client that starts with the handshake must say that it means this protocol.
	g.directTLS = g.tls.Clone()
	g.directTLS.VerifyConnection = func(state tls.ConnectionState) error {
		if state.NegotiatedProtocol != alpnProtocol {
			return errors.New("direct TLS without ALPN")
		}
		return nil
	}
	var err error
	g.binding, err = scram.NewTLSServerEndpointBinding(&tls.ConnectionState{PeerCertificates: []*x509.Certificate{certificate.Leaf}})
	if err != nil {
		slog.Warn("channel binding is not offered with this certificate", "reason", err)
	}
	return g
}

// decoy gives an unknown user a steady salt and a key that no password matches, so
// that a login does not reveal which users exist.
func (g *gate) decoy(user string) scram.StoredCredentials {
	mac := hmac.New(sha256.New, g.secret)
	mac.Write([]byte(user))
	return scram.StoredCredentials{
		KeyFactors: scram.KeyFactors{Salt: string(mac.Sum(nil)[:saltBytes]), Iters: iterations},
		StoredKey:  make([]byte, sha256.Size),
	}
}

func (g *gate) authenticate(c *Conn, user, verifier string) error {
	credentials, known := parseVerifier(verifier)
	if !known {
		credentials = g.decoy(user)
	}
	server, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return credentials, nil })
	if err != nil {
		return err
	}
	offered, conversation := []string{mechanism}, server.NewConversation()
	if c.encrypted() && g.binding.IsSupported() {
		offered, conversation = []string{boundMechanism, mechanism}, server.NewConversationWithChannelBinding(g.binding)
	}

	first, err := exchange[*pgproto3.SASLInitialResponse](c, pgproto3.AuthTypeSASL, &pgproto3.AuthenticationSASL{AuthMechanisms: offered})
	if err != nil {
		return err
	}
	bound := strings.HasPrefix(string(first.Data), "p=")
	if !slices.Contains(offered, first.AuthMechanism) || bound != (first.AuthMechanism == boundMechanism) {
		return violation("client selected an invalid SASL authentication mechanism")
	}
	challenge, err := conversation.Step(string(first.Data))
	if err != nil {
		return violation("malformed SCRAM message").WithDetail("%v", err)
	}
	final, err := exchange[*pgproto3.SASLResponse](c, pgproto3.AuthTypeSASLContinue, &pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)})
	if err != nil {
		return err
	}
	signature, err := conversation.Step(string(final.Data))
	valid := err == nil && conversation.Valid()
	if !valid {
		slog.Warn("password authentication failed", "user", user, "client", c.RemoteAddr())
	}
	if err := g.throttle.wait(c, user, valid); err != nil {
		return err
	}
	if !valid {
		return types.Errorf(pgerrcode.InvalidPassword, `password authentication failed for user "%s"`, user)
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(signature)})
	return nil
}

// exchange sends one step of the authentication, and returns the client's answer.
func exchange[Answer pgproto3.FrontendMessage](c *Conn, step uint32, request pgproto3.BackendMessage) (answer Answer, err error) {
	c.send(request)
	if err := errors.Join(c.messages.SetAuthType(step), c.flush()); err != nil {
		return answer, err
	}
	message, err := c.receive()
	if err != nil {
		return answer, err
	}
	answer, ok := message.(Answer)
	if !ok {
		return answer, violation("expected SASL response")
	}
	return answer, nil
}
