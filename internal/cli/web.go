package cli

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"

	"github.com/npuguard/npuguard/internal/metrics"
	"github.com/npuguard/npuguard/internal/observer"
	"github.com/npuguard/npuguard/internal/page"
	"github.com/npuguard/npuguard/internal/probe"
	"github.com/npuguard/npuguard/internal/shell"
)

// serveNode serves the probes, and the metrics and the page of the whole node, on --http-listen.
func serveNode(ctx context.Context, opts shell.Options, secure *tls.Config, o *observer.Observer, waitingFor func(context.Context) []string) (net.Addr, error) {
	node, err := nodeName(opts.Node)
	if err != nil {
		return nil, err
	}
	mux := probe.Handler(waitingFor)
	mux.Handle("GET /metrics", metrics.Handler(ctx, node, o))
	address, err := probe.ServeTLS(ctx, opts.HTTPListen, secure, page.Handler(o, mux))
	if address != nil {
		// Not before the bus is up, or a start that the bus refuses would print more than its one line.
		go func() {
			if _, err := o.Await(ctx); err == nil {
				logPlaces(opts.Log, "serving the node", address, secure)
			}
		}()
	}
	return address, err
}

func logPlaces(log *slog.Logger, what string, address net.Addr, secure *tls.Config) {
	base := "http://" + address.String()
	if secure != nil {
		base = "https://" + address.String()
	}
	log.Info(what, "page", base+page.Path, "metrics", base+"/metrics")
}
