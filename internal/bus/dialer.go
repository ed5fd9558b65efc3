package bus

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/host/statedir"
)

// ErrUnverified means that what listens at the bus's address has not proved to be the bus. It was sent nothing.
var ErrUnverified = errors.New("not verified")

// ServerName is the name in every bus's certificate. What tells one bus from another is the key.
const ServerName = "localhost"

// TLSConfig returns what both ends of a connection to the bus start from.
func TLSConfig() *tls.Config {
	return &tls.Config{
		ServerName: ServerName, MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
		DynamicRecordSizingDisabled: true, // on loopback, small records only make more writes
		// Nothing leaves the host to be recorded, and the post-quantum exchange costs every process memory.
		CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256},
	}
}

// dialer follows the credential file.
type dialer struct {
	file string
	last atomic.Pointer[Credential] // set by the read that comes before the first connection
}

// options make every connection, first or not, begin with a TLS handshake against the file's certificate.
func (d *dialer) options() []nats.Option {
	return []nats.Option{
		nats.SetCustomDialer(d), nats.UserInfoHandler(d.user),
		nats.Secure(TLSConfig()), nats.ClientTLSConfig(nil, d.roots), nats.TLSHandshakeFirst(),
	}
}

// read takes up the file as it is now, and keeps the last one if that cannot be trusted.
func (d *dialer) read() (Credential, error) {
	cred, err := ReadCredential(d.file)
	if err != nil {
		return cred, err
	}
	if err := statedir.CheckCredential(d.file); err != nil {
		return cred, err
	}
	if cred.Certificate == "" {
		return cred, fmt.Errorf("the bus is %w: %s holds no certificate. Upgrade the bus first, and copy the file again if it is a copy", ErrUnverified, d.file)
	}
	d.last.Store(&cred)
	return cred, nil
}

func (d *dialer) Dial(network, _ string) (net.Conn, error) {
	cred, err := d.read()
	if err != nil {
		return nil, err
	}
	return net.DialTimeout(network, strings.TrimPrefix(cred.URL, "nats://"), ioTimeout)
}

func (d *dialer) roots() (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(d.last.Load().Certificate)) {
		return nil, fmt.Errorf("the certificate in %s cannot be read", d.file)
	}
	return pool, nil
}

// user reads the file once more: a bus that is starting holds the handshake until it has written new passwords.
func (d *dialer) user() (string, string) {
	_, _ = d.read() // the last one is then tried
	cred := d.last.Load()
	return cred.User, cred.Password
}

// spokePlain reports whether the other end answered the handshake with something other than TLS.
func spokePlain(err error) bool {
	_, plain := errors.AsType[tls.RecordHeaderError](err)
	return plain
}

// unproven reports whether the other end answered, and failed to show the bus's key.
func unproven(err error) bool {
	_, wrongKey := errors.AsType[*tls.CertificateVerificationError](err)
	return wrongKey || spokePlain(err)
}
