package wire

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"
)

const (
	certificateYears = 10
	reloadInterval   = time.Second
)

// reloadCertificate gives new connections the latest certificate that can be used, until ctx ends.
func (s *Server) reloadCertificate(ctx context.Context, current *atomic.Pointer[gate]) {
	for reported := ""; s.Reload != nil; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reloadInterval):
		}
		switch certificate, err := s.Reload(); {
		case err != nil && err.Error() != reported:
			reported = err.Error()
			slog.Warn("keeping the old certificate", "error", err)
		case err == nil && !slices.EqualFunc(certificate.Certificate, current.Load().tls.Certificates[0].Certificate, bytes.Equal):
			reported = ""
			current.Store(s.newGate(certificate))
			slog.Info("loaded a new certificate", "expires", certificate.Leaf.NotAfter)
		}
	}
}

// LoadCertificate reads server.crt and server.key from a folder. Where there is no
// key, it first makes one, with a self-signed certificate.
func LoadCertificate(dir string) (tls.Certificate, error) {
	certificateFile, keyFile := filepath.Join(dir, "server.crt"), filepath.Join(dir, "server.key")
	if _, err := os.Stat(keyFile); errors.Is(err, fs.ErrNotExist) {
		if err := generateCertificate(certificateFile, keyFile); err != nil {
			return tls.Certificate{}, fmt.Errorf("cannot make a TLS certificate: %w", err)
		}
	}
	return ReadCertificate(certificateFile, keyFile)
}

// ReadCertificate reads a chain of certificates and its key.
func ReadCertificate(certificateFile, keyFile string) (tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(certificateFile, keyFile)
	if err != nil {
		return certificate, fmt.Errorf("cannot use %s with %s: %w", certificateFile, keyFile, err)
	}
	return certificate, nil
}

func generateCertificate(certificateFile, keyFile string) error {
	if _, err := os.Stat(certificateFile); err == nil {
		return fmt.Errorf("%s has no %s beside it: add the key, or remove the certificate", certificateFile, filepath.Base(keyFile))
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "pgweave"},
		NotBefore:   time.Now().AddDate(0, 0, -1),
		NotAfter:    time.Now().AddDate(certificateYears, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	if host, err := os.Hostname(); err == nil {
		template.DNSNames = append(template.DNSNames, host)
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600),
		os.WriteFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o644),
	)
}
