// Package issuer gives pods short-lived credentials for the hub, in exchange for their service account's token.
//
// A pod never says which node it is on: the API server does, from the token. So no credential is
// stored in Kubernetes, and a pod can get none but its own node's.
package issuer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/hub/admin"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/role"
)

const (
	// Path is where a token is exchanged.
	Path = "/credential"
	// Audience is whom a token must be meant for. One that opens the API server is refused.
	Audience = "npuguard-hub"

	// renewHeader holds a length of time, so that the two sides' clocks need not agree.
	renewHeader = "Npuguard-Renew-After"
	nodeClaim   = "authentication.kubernetes.io/node-name"
	maxReviews  = 32 // at once
)

var errRefused = errors.New("refused")

// Config describes an issuer.
type Config struct {
	Keys      admin.Keys
	Kube      *kube.Client
	Namespace string
	Grants    map[string]string // the role of each service account of Namespace, by its name
	Revoked   []hub.Identity    // these get nothing
	Life      time.Duration
	Log       *slog.Logger
}

// Handler returns what serves [Path], once it has seen that every grant can be signed.
func Handler(cfg Config) (http.Handler, error) {
	for account, r := range cfg.Grants {
		if _, err := cfg.Keys.Lend(hub.Identity{Role: role.Role(r), Name: account}, cfg.Life); err != nil {
			return nil, fmt.Errorf("cannot grant %.40q to %.80q: %w", r, account, err)
		}
	}
	places := make(chan struct{}, maxReviews)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
		default:
			http.Error(w, fmt.Sprintf("more than %d requests at once", maxReviews), http.StatusServiceUnavailable)
			return
		}
		id, err := cfg.identify(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		var text []byte
		if err == nil {
			text, err = cfg.Keys.Lend(id, cfg.Life)
		}
		switch {
		case errors.Is(err, errRefused):
			http.Error(w, err.Error(), http.StatusForbidden)
		case err != nil:
			cfg.Log.Error("no credential was issued", "cause", err)
			http.Error(w, "the issuer's log says why", http.StatusServiceUnavailable)
		default:
			cfg.Log.Info("issued a credential", "to", id.String(), "address", r.RemoteAddr)
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set(renewHeader, (cfg.Life / 3).String())
			_, _ = w.Write(text) // the client asks again
		}
	}), nil
}

func (cfg Config) identify(ctx context.Context, token string) (hub.Identity, error) {
	if token == "" {
		return hub.Identity{}, fmt.Errorf("%w: there is no token", errRefused)
	}
	review, err := cfg.Kube.ReviewToken(ctx, token, Audience)
	if err != nil {
		return hub.Identity{}, fmt.Errorf("review a token: %w", err)
	}
	if !review.Authenticated || !slices.Contains(review.Audiences, Audience) {
		return hub.Identity{}, fmt.Errorf("%w: the token is not valid for the audience %s", errRefused, Audience)
	}
	account, here := strings.CutPrefix(review.User.Username, "system:serviceaccount:"+cfg.Namespace+":")
	id, node := hub.Identity{Role: role.Role(cfg.Grants[account]), Name: account}, review.User.Extra[nodeClaim]
	switch {
	case !here || id.Role == "":
		return id, fmt.Errorf("%w: %s is granted no role", errRefused, review.User.Username)
	case id.Role != hub.NodeRole:
	case len(node) != 1:
		return id, fmt.Errorf("%w: the token names no node; a pod's does, from Kubernetes 1.30", errRefused)
	default:
		id.Name = node[0]
	}
	if slices.Contains(cfg.Revoked, id) {
		return id, fmt.Errorf("%w: %s is revoked", errRefused, id)
	}
	return id, nil
}
