// Package join is a pod's side of the exchange with the issuer, and what the two sides agree on.
package join

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"time"

	"github.com/npuguard/npuguard/internal/host/durable"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/hub"
)

const (
	// Path is where a token is exchanged.
	Path = "/credential"
	// Audience is whom a token must be meant for. One that opens the API server is refused.
	Audience = "npuguard-hub"
	// RenewHeader holds a length of time, so that the two sides' clocks need not agree.
	RenewHeader = "Npuguard-Renew-After"
)

// Terms say who may join, and for how long.
type Terms struct {
	Namespace string
	Grants    map[string]string // the role of each service account of Namespace, by its name
	Revoked   []hub.Identity    // these get nothing
	Life      time.Duration
}

// Real time, by which the hub's servers end a credential.
const (
	requestTimeout = 30 * time.Second
	firstRetry     = time.Second
	lastRetry      = time.Minute
)

const maxAnswer = 64 << 10 // a credential has about 2 KiB

// Member keeps one credential file fresh.
type Member struct {
	URL       string // the issuer's
	TLS       *tls.Config
	TokenFile string // read again for each request, as kubelet renews it
	Out       string
	Log       *slog.Logger
}

// Keep renews the file until the context ends, or with once until it is written. A failure leaves the old one in place.
func (m Member) Keep(ctx context.Context, once bool) error {
	for pauses := retry.Doubling(firstRetry, lastRetry); ; {
		wait, err := m.renew(ctx)
		switch {
		case err != nil:
			m.Log.Warn("the credential was not renewed; trying again", "cause", err)
			wait = pauses.NextBackOff()
		case once:
			return nil
		default:
			m.Log.Info("renewed the credential")
			pauses.Reset()
			wait -= rand.N(wait / 4) // a fleet that started together does not ask together
		}
		if !retry.Pause(ctx, wait) {
			if once {
				return err
			}
			return nil
		}
	}
}

func (m Member) renew(ctx context.Context) (next time.Duration, err error) {
	token, err := os.ReadFile(m.TokenFile)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, m.URL+Path, nil)
	if err != nil {
		return 0, err
	}
	req.Header.Set("Authorization", "Bearer "+string(bytes.TrimSpace(token)))
	// A bare transport follows no redirect and uses no proxy, so the token goes nowhere else.
	resp, err := (&http.Transport{TLSClientConfig: m.TLS, DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxAnswer))
	if err != nil {
		return 0, err
	}
	if resp.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("the issuer answered %d: %.200q", resp.StatusCode, bytes.TrimSpace(text))
	}
	if next, err = time.ParseDuration(resp.Header.Get(RenewHeader)); err != nil {
		return 0, fmt.Errorf("%s is not npuguard's issuer: %w", m.URL, err)
	}
	return max(next, firstRetry), durable.WriteFile(m.Out, text, 0o600)
}
