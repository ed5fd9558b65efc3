package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/cli/serve"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/footprint"
	"github.com/npuguard/npuguard/internal/host/supervisor"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// runFolder holds the supervisor's lock. It is no role on the bus.
	runFolder role.Role = "run"
	// statusTimeout is how long a service may take to say how it is, in real time.
	statusTimeout = time.Second

	firstReadyPause, longestReadyPause = 100 * time.Millisecond, 10 * time.Second
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run all the services of this node",
		Long: `Run starts each service as a process of its own, starts one again if it dies, and stops
them all on SIGINT or SIGTERM.

It needs Huawei's faultCode.json in --config-dir. Resets are off until -hotReset=2. With no
--kubeconfig, outside a cluster, the ConfigMap is written as a file in --state-dir.`,
		Example: `  npuguard run --config-dir /etc/npuguard -hotReset=2
  npuguard run --kubeconfig ~/.kube/config --node-name worker-3
  curl 127.0.0.1:11251/readyz
  curl 127.0.0.1:11251/metrics`,
		GroupID: groupNode,
		Args:    cobra.NoArgs,
	}
	options := serve.CommonFlags(cmd.Flags(), 11251)
	copyLog, loadTLS := logFileFlags(cmd.Flags()), tlsFlags(cmd.Flags())
	for _, s := range services() {
		own := pflag.NewFlagSet(string(s.Role), pflag.ContinueOnError)
		s.Bind(own)
		cmd.Flags().AddFlagSet(own)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		stopCopying, err := copyLog()
		if err != nil {
			return shell.BadStart(err)
		}
		defer stopCopying()
		secure, err := loadTLS()
		if err != nil {
			return shell.BadStart(err)
		}
		opts, err := options()
		if err != nil {
			return shell.BadStart(err)
		}
		children, err := planChildren(cmd.Flags(), opts)
		if err != nil {
			return shell.BadStart(err)
		}
		if program := openLean(cmd.Context()); program != nil {
			defer program.Close()
			for i, c := range children {
				if isLean(c.Name) {
					children[i].Executable = program.Path
				}
			}
		}
		footprint.Shrink()
		run := func(ctx context.Context) error { return supervise(ctx, opts, secure, children) }
		if cmd.Flag("driver").Value.String() == string(worker.Sim) {
			return rebootable(cmd.Context(), opts.Dir, run)
		}
		return run(cmd.Context())
	}
	return cmd
}

// planChildren gives each service the flags that concern it. It has each check them
// first, so that a mistake is reported once, before anything has started.
func planChildren(given *pflag.FlagSet, opts shell.Options) ([]supervisor.Child, error) {
	if err := opts.Dir.Check(); err != nil {
		return nil, err
	}
	var children []supervisor.Child
	for _, s := range services() {
		own := pflag.NewFlagSet(string(s.Role), pflag.ContinueOnError)
		serve.CommonFlags(own, s.Port)
		prepare := s.Bind(own)
		args := []string{string(s.Role), "--http-listen="}
		given.Visit(func(f *pflag.Flag) {
			if own.Lookup(f.Name) != nil && f.Name != "http-listen" {
				args = append(args, "--"+f.Name+"="+f.Value.String())
			}
		})
		if err := own.Parse(args[1:]); err != nil {
			return nil, err
		}
		run, err := prepare(opts)
		if err != nil {
			return nil, err
		}
		if run == nil {
			continue
		}
		child := supervisor.Child{Name: string(s.Role), Args: args}
		// To hand over, it would exec from any thread, and so lose the signal that ends it with the supervisor.
		if dry, _ := given.GetBool("dry-run"); s.Role == role.Allocator && own.Lookup("allocation").Value.String() == option.AllocationDRA && !dry {
			if child.Executable, err = clusterBinary(); err != nil {
				return nil, fmt.Errorf("with --allocation=dra, %w", err)
			}
		}
		children = append(children, child)
	}
	return children, nil
}

func supervise(ctx context.Context, opts shell.Options, secure *tls.Config, children []supervisor.Child) error {
	unlock, err := opts.Dir.Lock(runFolder)
	if err != nil {
		return shell.BadStart(err)
	}
	defer unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	log := opts.Log.With("service", runFolder)
	opts.Log = log

	roles := pick.Each(children, func(c supervisor.Child) role.Role { return role.Role(c.Name) })
	o := nodelink.Observe(ctx, opts, roles)
	address, err := serveNode(ctx, opts, secure, o, func(ctx context.Context) []string { return waitingFor(ctx, o.Conn(), children) })
	if err != nil {
		return shell.BadStart(err)
	}
	go func() {
		// Ever more slowly, as a node without a driver never gets ready.
		for pause := firstReadyPause; len(waitingFor(ctx, o.Conn(), children)) > 0; {
			if pause = min(pause+pause/8, longestReadyPause); opts.Clock.Sleep(ctx, pause) != nil {
				return
			}
		}
		log.Info("all services are ready", "node", o.Conn().Node(), "http", address)
	}()

	// Not the path on disk: after a package upgrade that would restart one service at another version.
	s := supervisor.Supervisor{Executable: "/proc/self/exe", Env: append(os.Environ(), envChosen+"=1"), Output: os.Stderr, Log: log, Init: os.Getpid() == 1}
	return s.Run(ctx, children[0], children[1:]...)
}

// waitingFor asks each service what keeps it from being ready.
func waitingFor(ctx context.Context, conn *bus.Conn, children []supervisor.Child) (waits []string) {
	if conn == nil {
		return []string{"the bus"}
	}
	for _, c := range children {
		ctx, cancel := context.WithTimeout(ctx, statusTimeout)
		status, err := bus.Status(role.Role(c.Name)).Ask(ctx, conn, &pb.StatusRequest{})
		cancel()
		if err != nil {
			waits = append(waits, "the "+c.Name)
		}
		for _, what := range status.GetWaitingFor() {
			waits = append(waits, what+" ("+c.Name+")")
		}
	}
	return waits
}
