package admin

import (
	"crypto"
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
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/npuguard/npuguard/internal/host/durable"
)

// certificateLife is long, since one that ran out unnoticed would cut off the whole fleet at once.
const certificateLife = 10 * 365 * 24 * time.Hour

// writeCertificates signs a new certificate for the servers, with a CA that is made only once.
func (k Keys) writeCertificates(hosts []string) error {
	if _, err := os.Stat(k.secret(caFile)); errors.Is(err, fs.ErrNotExist) {
		ca := &x509.Certificate{Subject: pkix.Name{CommonName: "npuguard hub CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
		cert, key, err := sign(ca, ca, nil)
		if err != nil {
			return err
		}
		if err := durable.WriteFile(k.secret(caFile), append(cert, key...), 0o600); err != nil {
			return err
		}
	}
	ca, err := k.authority()
	if err != nil {
		return err
	}
	own := &x509.Certificate{
		Subject: pkix.Name{CommonName: "npuguard hub"}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}, // servers are each other's clients
	}
	for _, host := range hosts {
		addHost(own, host)
	}
	cert, key, err := sign(own, ca.Leaf, ca.PrivateKey)
	if err != nil {
		return err
	}
	return errors.Join(
		durable.WriteFile(k.CA(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw}), 0o644),
		durable.WriteFile(filepath.Join(k.ServerDir(), "tls.key"), key, 0o600),
		durable.WriteFile(filepath.Join(k.ServerDir(), "tls.crt"), cert, 0o644),
	)
}

// Certify signs a certificate for a server beside the hub. It is no client's, so the hub's servers do not admit it as one of them.
func (k Keys) Certify(host string) (tls.Certificate, error) {
	ca, err := k.authority()
	if err != nil {
		return ca, err
	}
	own := &x509.Certificate{Subject: pkix.Name{CommonName: "npuguard issuer"}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	addHost(own, host)
	cert, key, err := sign(own, ca.Leaf, ca.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

func (k Keys) authority() (tls.Certificate, error) {
	path := k.secret(caFile)
	ca, err := tls.LoadX509KeyPair(path, path)
	if err != nil {
		return ca, fmt.Errorf("read the hub's CA from %s: %w", path, err)
	}
	return ca, nil
}

func addHost(c *x509.Certificate, host string) {
	if ip := net.ParseIP(host); ip != nil {
		c.IPAddresses = append(c.IPAddresses, ip)
	} else {
		c.DNSNames = append(c.DNSNames, host)
	}
}

// sign makes a key and its certificate, in PEM. With no signer the certificate signs itself.
func sign(template, parent *x509.Certificate, signer crypto.PrivateKey) (cert, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if signer == nil {
		signer = private
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-24*time.Hour), time.Now().Add(certificateLife)
	if cert, err = x509.CreateCertificate(rand.Reader, template, parent, private.Public(), signer); err != nil {
		return nil, nil, err
	}
	if key, err = x509.MarshalPKCS8PrivateKey(private); err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), nil
}
