package hub

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/bus"
)

// Access says how to reach the hub.
type Access struct {
	URL        string // tls://host:port, or several with commas between; empty for no hub
	Credential string // a file, read again for each connection
	CA         string // a file of the certificates that may sign the hub's; empty for the system's
}

// URLs returns the hub's servers.
func (a Access) URLs() ([]*url.URL, error) {
	var urls []*url.URL
	for text := range strings.SplitSeq(a.URL, ",") {
		u, err := url.Parse(strings.TrimSpace(text))
		if err != nil || u.Scheme != "tls" || u.Hostname() == "" || u.Port() == "" || u.User != nil {
			return nil, fmt.Errorf("%.80q is not the URL of a hub server: write tls://HOST:PORT", text)
		}
		urls = append(urls, u)
	}
	return urls, nil
}

// TLS returns the settings with which to check the hub's certificate.
func (a Access) TLS() (*tls.Config, error) {
	cfg := &tls.Config{MinVersion: tls.VersionTLS12}
	if a.CA == "" {
		return cfg, nil
	}
	text, err := readFile(a.CA)
	if err != nil {
		return nil, err
	}
	if cfg.RootCAs = x509.NewCertPool(); !cfg.RootCAs.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", a.CA)
	}
	return cfg, nil
}

// Connect opens a plain NATS connection, which reconnects for ever. It gives [bus.ErrUnreachable] if no server answers.
func (a Access) Connect(log *slog.Logger, extra ...nats.Option) (*nats.Conn, Identity, error) {
	if a.URL == "" || a.Credential == "" {
		return nil, Identity{}, errors.New("name the hub with --hub-url and --hub-credential")
	}
	if _, err := a.URLs(); err != nil {
		return nil, Identity{}, err
	}
	cred, err := ReadCredential(a.Credential)
	if err != nil {
		return nil, Identity{}, err
	}
	secure, err := a.TLS()
	if err != nil {
		return nil, Identity{}, err
	}
	nc, err := nats.Connect(a.URL, append([]nats.Option{
		nats.Name("npuguard " + cred.String()),
		nats.Secure(secure),
		nats.UserCredentials(a.Credential),
		nats.CustomInboxPrefix(cred.inbox()),
		nats.Timeout(ioTimeout),
		nats.PingInterval(ioTimeout),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.ReconnectJitter(250*time.Millisecond, 250*time.Millisecond),
		nats.IgnoreAuthErrorAbort(), // the file may be renewed
		nats.ReconnectBufSize(-1),   // a buffer would deliver orders after their senders gave up
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if !errors.Is(err, nats.ErrSlowConsumer) { // what is dropped is read again
				log.Warn("the hub reported an error", "cause", err)
			}
		}),
	}, extra...)...)
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, Identity{}, fmt.Errorf("the hub refuses %s, which may be revoked, expired or another hub's: %w", a.Credential, err)
	}
	if err != nil {
		return nil, Identity{}, fmt.Errorf("the hub at %s is %w: %w", a.URL, bus.ErrUnreachable, err)
	}
	return nc, cred, nil
}
