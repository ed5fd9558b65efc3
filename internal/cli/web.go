package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/healthz"
	"github.com/npuguard/npuguard/internal/view/metrics"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/page"
)

// serveNode serves the probes, and the metrics and the page of the whole node, on --http-listen.
func serveNode(ctx context.Context, opts shell.Options, secure *tls.Config, o *nodelink.Observer, waitingFor func(context.Context) []string) (net.Addr, error) {
	node, err := nodeName(opts.Node)
	if err != nil {
		return nil, err
	}
	mux := healthz.Handler(waitingFor)
	mux.Handle("GET /metrics", metrics.Handler(ctx, node, o))
	address, err := healthz.Serve(ctx, opts.HTTPListen, secure, page.Handler(o, opts.Dir, opts.Clock, mux))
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

// tlsFlags adds the flags that make --http-listen serve HTTPS, and returns what loads them; nil for plain HTTP.
func tlsFlags(flags *pflag.FlagSet) func() (*tls.Config, error) {
	cert := flags.String("tls-cert-file", "", "`file` of a certificate with which --http-listen serves HTTPS")
	key := flags.String("tls-private-key-file", "", "`file` of that certificate's key")
	return func() (*tls.Config, error) {
		if *cert == "" && *key == "" {
			return nil, nil
		}
		pair, err := tls.LoadX509KeyPair(*cert, *key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert-file and --tls-private-key-file must name a certificate and its key: %w", err)
		}
		return &tls.Config{Certificates: []tls.Certificate{pair}}, nil
	}
}

func waitsForNothing(context.Context) []string { return nil }

// untilStopped makes a RunE of what starts a server in the background.
func untilStopped(start func() error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if err := start(); err != nil {
			return shell.BadStart(err)
		}
		<-cmd.Context().Done()
		return nil
	}
}
