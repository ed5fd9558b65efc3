package admin

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"github.com/npuguard/npuguard/internal/host/certificate"
	"github.com/npuguard/npuguard/internal/host/durable"
)

// certificateLife is long, since one that ran out unnoticed would cut off the whole fleet at once.
const certificateLife = 10 * 365 * 24 * time.Hour

// writeCertificates signs a new certificate for the servers, with a CA that is made only once.
func (k Keys) writeCertificates(hosts []string) error {
	if _, err := k.once(caFile, func() ([]byte, error) {
		ca := &x509.Certificate{Subject: pkix.Name{CommonName: "npuguard hub CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
		cert, key, err := sign(ca, ca, nil)
		return append(cert, key...), err
	}); err != nil {
		return err
	}
	ca, cert, key, err := k.certify("npuguard hub", hosts, x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth) // servers are each other's clients
	if err != nil {
		return err
	}
	return errors.Join(
		durable.WriteFile(k.CA(), certificate.PEM(ca.Raw), 0o644),
		durable.WriteFile(filepath.Join(k.ServerDir(), "tls.key"), key, 0o600),
		durable.WriteFile(filepath.Join(k.ServerDir(), "tls.crt"), cert, 0o644),
	)
}

// Certify signs a certificate for a server beside the hub. It is no client's, so the hub's servers do not admit it as one of them.
func (k Keys) Certify(host string) (tls.Certificate, error) {
	_, cert, key, err := k.certify("npuguard issuer", []string{host}, x509.ExtKeyUsageServerAuth)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

// certify returns the hub's CA, a certificate for the hosts that it has signed, and that certificate's key.
func (k Keys) certify(name string, hosts []string, uses ...x509.ExtKeyUsage) (ca *x509.Certificate, cert, key []byte, err error) {
	path := k.secret(caFile)
	authority, err := tls.LoadX509KeyPair(path, path)
	if err != nil {
		return nil, nil, nil, fmt.Errorf("read the hub's CA from %s: %w", path, err)
	}
	own := &x509.Certificate{Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: uses}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			own.IPAddresses = append(own.IPAddresses, ip)
		} else {
			own.DNSNames = append(own.DNSNames, host)
		}
	}
	cert, key, err = sign(own, authority.Leaf, authority.PrivateKey)
	return authority.Leaf, cert, key, err
}

// sign is [certificate.New] with the life of all the hub's certificates.
func sign(template, parent *x509.Certificate, signer crypto.PrivateKey) (cert, key []byte, err error) {
	template.NotBefore, template.NotAfter = time.Now().Add(-24*time.Hour), time.Now().Add(certificateLife)
	return certificate.New(template, parent, signer)
}
