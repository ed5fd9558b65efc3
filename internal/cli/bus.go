package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/serve"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	busserver "github.com/npuguard/npuguard/services/bus"
)

func busService() serve.Service {
	return serve.Service{
		Role:  role.Bus,
		Port:  11272,
		Short: "Keep the journal and the state, and carry all messages",
		Long: `The bus is an embedded NATS server. It keeps the journal and each service's newest state
in --state-dir, synced on every write, and writes one credential a role to creds/ there.
The other services find it through those files, and may start before or after it.
Run alone, it also serves the node's /metrics and page on --http-listen.

With --hub-url it also joins a fleet's hub, at its leaf port (see "npuguard hub").`,
		Bind: bindBus,
	}
}

func bindBus(flags *pflag.FlagSet) serve.Prepare {
	listen := flags.String("bus-listen", "127.0.0.1:4232", "loopback `address` of the NATS server; port 0 picks a free one")
	fleet, writer := hubFlags(flags), writerFlag(flags)
	return func(opts shell.Options) (serve.Runner, error) {
		cfg := busserver.Config{Dir: opts.Dir, Log: opts.Log, Hub: *fleet, Clock: opts.Clock, ClusterWriter: writer.cluster()}
		if cfg.ClusterWriter && cfg.Hub.URL == "" {
			return nil, errors.New("--writer=cluster needs --hub-url, or nobody would write the ConfigMap")
		}
		var err error
		if cfg.Node, err = nodeName(opts.Node); err != nil {
			return nil, err
		}
		if cfg.Listen, err = busserver.ParseListen(*listen); err != nil {
			return nil, fmt.Errorf("--bus-listen: %w", err)
		}
		if err := busserver.CheckHub(cfg.Hub, cfg.Node); err != nil {
			return nil, err
		}
		return func(ctx context.Context, opts shell.Options) error {
			return busserver.Run(ctx, cfg, func(waitingFor func() []string) error {
				if opts.HTTPListen == "" {
					return nil
				}
				_, err := serveNode(ctx, opts, nil, nodelink.Observe(ctx, opts, nil), func(context.Context) []string { return waitingFor() })
				return shell.BadStart(err)
			})
		}, nil
	}
}
