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

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/hub/admin"
	"github.com/npuguard/npuguard/internal/hub/join"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/role"
)

const (
	nodeClaim  = "authentication.kubernetes.io/node-name"
	maxReviews = 32 // at once
)

var errRefused = errors.New("refused")

// Handler returns what serves [join.Path], once it has seen that every grant can be signed.
func Handler(client *kube.Client, keys admin.Keys, terms join.Terms, log *slog.Logger) (http.Handler, error) {
	api, err := authenticationclient.NewForConfig(client.Config())
	if err != nil {
		return nil, err
	}
	for account, r := range terms.Grants {
		if _, err := keys.Lend(hub.Identity{Role: role.Role(r), Name: account}, terms.Life); err != nil {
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
		id, err := identify(r.Context(), api.TokenReviews(), terms, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		var text []byte
		if err == nil {
			text, err = keys.Lend(id, terms.Life)
		}
		switch {
		case errors.Is(err, errRefused):
			http.Error(w, err.Error(), http.StatusForbidden)
		case err != nil:
			log.Error("no credential was issued", "cause", err)
			http.Error(w, "the issuer's log says why", http.StatusServiceUnavailable)
		default:
			log.Info("issued a credential", "to", id.String(), "address", r.RemoteAddr)
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set(join.RenewHeader, (terms.Life / 3).String())
			_, _ = w.Write(text) // the client asks again
		}
	}), nil
}

func identify(ctx context.Context, reviews authenticationclient.TokenReviewInterface, terms join.Terms, token string) (hub.Identity, error) {
	if token == "" {
		return hub.Identity{}, fmt.Errorf("%w: there is no token", errRefused)
	}
	question := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{join.Audience}}}
	answer, err := reviews.Create(ctx, question, metav1.CreateOptions{})
	if err != nil {
		return hub.Identity{}, fmt.Errorf("review a token: %w", err)
	}
	review := answer.Status
	if !review.Authenticated || !slices.Contains(review.Audiences, join.Audience) {
		return hub.Identity{}, fmt.Errorf("%w: the token is not valid for the audience %s", errRefused, join.Audience)
	}
	account, here := strings.CutPrefix(review.User.Username, "system:serviceaccount:"+terms.Namespace+":")
	id, node := hub.Identity{Role: role.Role(terms.Grants[account]), Name: account}, review.User.Extra[nodeClaim]
	switch {
	case !here || id.Role == "":
		return id, fmt.Errorf("%w: %s is granted no role", errRefused, review.User.Username)
	case id.Role != hub.NodeRole:
	case len(node) != 1:
		return id, fmt.Errorf("%w: the token names no node; a pod's does, from Kubernetes 1.30", errRefused)
	default:
		id.Name = node[0]
	}
	if slices.Contains(terms.Revoked, id) {
		return id, fmt.Errorf("%w: %s is revoked", errRefused, id)
	}
	return id, nil
}
