package hub

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"time"
)

// Lend is [Keys.Issue] for a credential that is on no record, and so ends only by running out. It writes nothing.
func (k Keys) Lend(id Identity, life time.Duration) ([]byte, error) {
	if life <= 0 {
		return nil, errors.New("a credential that cannot be revoked must expire")
	}
	text, _, err := k.credential(id, life)
	return text, err
}

// Certify signs a certificate for a server beside the hub. It is no client's, so the hub's servers do not admit it as one of them.
func (k Keys) Certify(host string) (tls.Certificate, error) {
	ca, err := tls.LoadX509KeyPair(k.secret("ca.pem"), k.secret("ca.pem"))
	if err != nil {
		return ca, fmt.Errorf("read the hub's CA: %w", err)
	}
	own := &x509.Certificate{Subject: pkix.Name{CommonName: "npuguard issuer"}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	addHost(own, host)
	cert, key, err := sign(own, ca.Leaf, ca.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

// SecretDir returns the folder of the keys that sign.
func (k Keys) SecretDir() string { return k.secret("") }
