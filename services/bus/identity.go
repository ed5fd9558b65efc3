package bus

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/certificate"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/host/wakeup"
)

const (
	// plainAfter is how long a client may take to begin a handshake. A silent one is then greeted in plain text.
	plainAfter     = 100 * time.Millisecond
	handshakeLimit = 10 * time.Second
)

// identity is the key by which clients know the bus, and its self-signed certificate.
type identity struct{ tls.Certificate }

// loadIdentity keeps the key that exists, so that copies of a credential go on working.
func loadIdentity(dir statedir.Dir, address netip.Addr) (identity, error) {
	path := dir.BusKey()
	if pair, err := tls.LoadX509KeyPair(path, path); err == nil && pair.Leaf.VerifyHostname(address.String()) == nil {
		return identity{pair}, nil
	}
	text, err := newIdentity(address)
	if err != nil {
		return identity{}, err
	}
	if err := replaceSecret(path, text); err != nil {
		return identity{}, fmt.Errorf("write the bus's key: %w", err)
	}
	pair, err := tls.X509KeyPair(text, text)
	return identity{pair}, err
}

func newIdentity(address netip.Addr) (text []byte, err error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "npuguard bus"},
		DNSNames:    []string{bus.ServerName},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback, address.AsSlice()},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		// Valid at any time, so that no wrong clock parts the services from their bus.
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	}
	cert, key, err := certificate.New(template, template, nil)
	return append(cert, key...), err
}

func (id identity) public() string { return string(certificate.PEM(id.Leaf.Raw)) }

// offer lets clients begin with a TLS handshake, which is held until the credentials are written.
//
// Call it between [server.NewServer] and Start. A server that is made with a TLS configuration
// announces it in its plain greeting. The Node.js client then switches to TLS unasked, and one that
// was never given the certificate fails. No option leaves that announcement out. The server keeps
// the options' pointer, reads this field for each connection, and has no goroutine before Start.
func (id identity) offer(ctx context.Context, opts *server.Options, written <-chan struct{}) {
	opts.TLSConfig = bus.TLSConfig()
	opts.TLSConfig.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if !wakeup.Wait(ctx, written) {
			return nil, ctx.Err()
		}
		return &id.Certificate, nil
	}
}
