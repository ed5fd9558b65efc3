// Package option has the flags that more than one command takes. Each function adds its flag and returns where the value will be.
package option

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus/sentry"
	"github.com/npuguard/npuguard/internal/host/statedir"
)

// StateDir adds --state-dir.
func StateDir(flags *pflag.FlagSet) *statedir.Dir {
	return (*statedir.Dir)(flags.String("state-dir", "/var/lib/npuguard", "`directory` for the journal, the saved state and the credentials"))
}

// NodeName adds --node-name.
func NodeName(flags *pflag.FlagSet) *string {
	return flags.String("node-name", "", "the node's `name` in Kubernetes (default $NODE_NAME, else the host name)")
}

// ConfigDir adds --config-dir.
func ConfigDir(flags *pflag.FlagSet) *string {
	return flags.String("config-dir", "/etc/npuguard", "`directory` of faultCode.json and the other configuration files")
}

// HooksDir adds --hooks-dir.
func HooksDir(flags *pflag.FlagSet) *string {
	return flags.String("hooks-dir", "/etc/npuguard/hooks", "`directory` of the executable plugins")
}

// DryRun adds --dry-run.
func DryRun(flags *pflag.FlagSet) *bool {
	return flags.Bool("dry-run", false, "decide and record, but write nothing to Kubernetes or kubelet, run no hook and reset nothing")
}

// blindLimit is how long good news holds without being confirmed.
type blindLimit time.Duration

// BlindLimit adds --blind-limit.
func BlindLimit(flags *pflag.FlagSet) *time.Duration {
	limit := sentry.DefaultLimit
	flags.Var((*blindLimit)(&limit), "blind-limit", "how long a chip whose health cannot be read stays on offer to new pods; 0 for ever")
	return &limit
}

func (l *blindLimit) String() string { return time.Duration(*l).String() }
func (l *blindLimit) Type() string   { return "duration" }

func (l *blindLimit) Set(value string) error {
	limit, err := time.ParseDuration(value)
	if err != nil {
		return err
	}
	*l = blindLimit(limit)
	return sentry.CheckLimit(limit)
}

// Kubeconfig adds the flag whose value is for kube.Connect.
func Kubeconfig(flags *pflag.FlagSet) *string {
	return flags.String("kubeconfig", "", "`file` that says how to reach Kubernetes (default $KUBECONFIG, else the pod's account, else no cluster)")
}

// InCluster reports whether the node has an API server.
func InCluster(kubeconfig string) bool {
	inPod := os.Getenv("KUBERNETES_SERVICE_HOST") != "" && os.Getenv("KUBERNETES_SERVICE_PORT") != ""
	return kubeconfig != "" || os.Getenv("KUBECONFIG") != "" || inPod
}

// UsualKubeletDir is where kubelet keeps its sockets on most nodes.
const UsualKubeletDir = "/var/lib/kubelet"

// KubeletDir returns what reads --kubelet-dir once the flags are parsed, as its default depends
// on --kubeconfig. The node has an allocator exactly if that is not empty.
func KubeletDir(flags *pflag.FlagSet, kubeconfig *string) func() string {
	dir := flags.String("kubelet-dir", "", "kubelet's `directory`; if empty there is no allocator, and only driver processes make a chip busy "+
		"(default "+UsualKubeletDir+" in a cluster, else empty)")
	return func() string {
		if !flags.Changed("kubelet-dir") && InCluster(*kubeconfig) {
			return UsualKubeletDir
		}
		return *dir
	}
}

// ResetMode is the incumbent's switch: -1 is off, and 0 and 2 are on.
type ResetMode string

// HotReset adds --hot-reset.
func HotReset(flags *pflag.FlagSet) *ResetMode {
	mode := ResetMode("-1")
	flags.Var(&mode, "hot-reset", "0 or 2 to reset idle faulty chips, -1 not to; also written -hotReset")
	return &mode
}

// On reports whether chips are reset.
func (h *ResetMode) On() bool { return *h != "-1" }

func (h *ResetMode) String() string { return string(*h) }

// Type implements [pflag.Value].
func (h *ResetMode) Type() string { return "mode" }

// Set implements [pflag.Value].
func (h *ResetMode) Set(value string) error {
	switch value {
	case "-1", "0", "2":
		*h = ResetMode(value)
		return nil
	case "1":
		return errors.New("1 asks for online reset, under a running job, which npuguard never does: use 2 to reset idle chips")
	}
	return errors.New("use 0 or 2 to reset idle faulty chips, or -1 not to")
}

// Log adds the logging flags, and returns what makes the logger once they are parsed.
func Log(flags *pflag.FlagSet) func() (*slog.Logger, error) {
	level := flags.String("log-level", "info", "the least `level` to log: debug, info, warn or error")
	format := flags.String("log-format", "text", "`format` of the log on standard error: text or json")
	return func() (*slog.Logger, error) {
		var least slog.Level
		if least.UnmarshalText([]byte(*level)) != nil {
			return nil, fmt.Errorf("--log-level is %.40q: use debug, info, warn or error", *level)
		}
		opts := &slog.HandlerOptions{Level: least}
		switch *format {
		case "text":
			return slog.New(slog.NewTextHandler(os.Stderr, opts)), nil
		case "json":
			return slog.New(slog.NewJSONHandler(os.Stderr, opts)), nil
		}
		return nil, fmt.Errorf("--log-format is %.40q: use text or json", *format)
	}
}

// Starter adds --starter-policy.
func Starter(flags *pflag.FlagSet) *bool {
	return flags.Bool("starter-policy", false, `read the rules as "npuguard validate --starter" prints them`)
}
