// Package healthz serves liveness and readiness over HTTP.
package healthz

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"
)

// Handler answers / and /healthz while the process lives, and /readyz once waitingFor returns nothing.
func Handler(waitingFor func(context.Context) []string) *http.ServeMux {
	alive := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", alive)
	mux.HandleFunc("GET /healthz", alive)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		waits := waitingFor(r.Context())
		if len(waits) == 0 {
			alive(w, r)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.WriteHeader(http.StatusServiceUnavailable)
		for _, what := range waits {
			fmt.Fprintln(w, "waiting for", what)
		}
	})
	return mux
}

// Serve listens on the address, and serves in the background until the context ends.
// It speaks HTTPS unless secure is nil. An empty address serves nothing and returns nil.
func Serve(ctx context.Context, address string, secure *tls.Config, handler http.Handler) (net.Addr, error) {
	if address == "" {
		return nil, nil
	}
	l, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w (choose another --http-listen)", err)
	}
	if secure != nil {
		l = tls.NewListener(l, secure)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10}
	go func() { _ = server.Serve(l) }()
	context.AfterFunc(ctx, func() { _ = server.Close() })
	return l.Addr(), nil
}
