package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/host/healthz"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/hub/join"
	"github.com/npuguard/npuguard/internal/kube"
)

func needKubernetes(kubeconfig, who string) (*kube.Client, error) {
	client, err := kube.Connect(kubeconfig)
	if err == nil && client == nil {
		err = fmt.Errorf("%s needs Kubernetes: run it in a pod, or give --kubeconfig", who)
	}
	return client, err
}

// needCluster gives a command of the hub its program, and the way to a namespace.
func needCluster(ctx context.Context, kubeconfig, namespace string) (*Cluster, *kube.Client, error) {
	if namespace == "" {
		return nil, nil, errors.New("--namespace is missing")
	}
	cluster, err := clusterOf(ctx)
	if err != nil {
		return nil, nil, err
	}
	client, err := needKubernetes(kubeconfig, "this")
	return cluster, client, err
}

// revokedFlag adds the list of those who are shut out, and returns what reads it once it is parsed.
func revokedFlag(flags *pflag.FlagSet, usage string) func() ([]hub.Identity, error) {
	names := flags.StringSlice("revoked", nil, usage)
	return func() (ids []hub.Identity, err error) {
		for _, name := range *names {
			id, err := hub.ParseIdentity(name)
			if err != nil {
				return nil, fmt.Errorf("--revoked takes ROLE/NAME, such as node/worker-3: %w", err)
			}
			ids = append(ids, id)
		}
		return ids, nil
	}
}

func hubSetupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Do what config does, and keep the result in Kubernetes",
		Long: `Setup keeps the folder "secret" in the Secret NAME-keys, "server" in the Secret NAME-server, and
the CA's certificate in the Secret NAME-ca. Keys that are there stay. The chart runs it.`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	plan, kubeconfig := planFlags(flags), option.Kubeconfig(flags)
	namespace, name := flags.String("namespace", "", "the objects' `namespace`"), flags.String("name", "npuguard-hub", "the `prefix` of their names")
	revoked := revokedFlag(flags, "a `ROLE/NAME` whose credentials from the issuer the servers refuse; those given while it was listed never work again")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if plan.Mount == "" {
			return errors.New("--mount is missing: say where the servers' pods mount their Secret")
		}
		ids, err := revoked()
		if err != nil {
			return err
		}
		cluster, client, err := needCluster(cmd.Context(), *kubeconfig, *namespace)
		if err != nil {
			return err
		}
		return cluster.Setup(cmd.Context(), client, *namespace, *name, *plan, ids)
	}
	return cmd
}

func hubIssuerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "issuer",
		Short: "Give pods short-lived credentials, each node only its own",
		Long: `The issuer serves HTTPS. It has the API server check a pod's token, and signs a credential for
the role that --grant gives its service account. A node's is for the node that the token names.
These credentials are on no record, and run out. "npuguard hub revoke --lent" withdraws them sooner.`,
		Args: cobra.NoArgs,
	}
	flags, terms := cmd.Flags(), join.Terms{}
	keys, kubeconfig, logger := keysFlag(flags), option.Kubeconfig(flags), option.Log(flags)
	flags.StringVar(&terms.Namespace, "namespace", "", "the service accounts' `namespace`")
	flags.StringToStringVar(&terms.Grants, "grant", nil, "a service account and its role at the hub, as `ACCOUNT=ROLE`")
	flags.DurationVar(&terms.Life, "valid-for", 24*time.Hour, "how long a credential works; it is renewed after a third of that")
	host := flags.String("host", "localhost", "the `name` by which pods reach the issuer, for its certificate")
	listen := flags.String("https-listen", "127.0.0.1:11261", "`address` to serve on")
	revoked := revokedFlag(flags, "a `ROLE/NAME` that gets no credential, such as node/worker-3")
	start := func() (err error) {
		if len(terms.Grants) == 0 || terms.Life < time.Second || *listen == "" {
			return errors.New("the issuer needs a --grant, an --https-listen, and a --valid-for of at least 1s")
		}
		if terms.Revoked, err = revoked(); err != nil {
			return err
		}
		log, err := logger()
		if err != nil {
			return err
		}
		cluster, client, err := needCluster(cmd.Context(), *kubeconfig, terms.Namespace)
		if err != nil {
			return err
		}
		certificate, err := keys.Certify(*host)
		if err != nil {
			return err
		}
		handler, err := cluster.Issuer(client, *keys, terms, log)
		if err != nil {
			return err
		}
		mux := healthz.Handler(waitsForNothing)
		mux.Handle("POST "+join.Path, handler)
		address, err := healthz.Serve(cmd.Context(), *listen, &tls.Config{Certificates: []tls.Certificate{certificate}}, mux)
		if err == nil {
			log.Info("issuing credentials", "url", "https://"+address.String())
		}
		return err
	}
	cmd.RunE = untilStopped(start)
	return cmd
}

func hubJoinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join",
		Short: "Keep a pod's credential fresh, from the issuer",
		Long: `Join exchanges a service account's token, which must be for the audience ` + join.Audience + `, for a
credential. It replaces --out in one step each time, and leaves it alone while the issuer is away.`,
		Args: cobra.NoArgs,
	}
	flags, member := cmd.Flags(), join.Member{}
	logger, once := option.Log(flags), flags.Bool("once", false, "exit once a credential is written")
	flags.StringVar(&member.URL, "issuer-url", "", "the issuer, as `https://HOST:PORT`")
	flags.StringVar(&member.TokenFile, "token-file", "", "`file` of the service account's token")
	flags.StringVar(&member.Out, "out", "", "`file` of the credential")
	ca := flags.String("hub-ca", "", "`file` of the certificate that signs the issuer's")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if u, bad := url.Parse(member.URL); bad != nil || u.Host == "" || member.URL != "https://"+u.Host {
			return shell.BadStart(fmt.Errorf("--issuer-url is %.80q: write https://HOST:PORT", member.URL))
		}
		if member.TokenFile == "" || member.Out == "" || *ca == "" {
			return shell.BadStart(errors.New("join needs --token-file, --out and --hub-ca"))
		}
		if member.Log, err = logger(); err == nil {
			member.TLS, err = hub.Access{CA: *ca}.TLS()
		}
		if err != nil {
			return shell.BadStart(err)
		}
		return member.Keep(cmd.Context(), *once)
	}
	return cmd
}
