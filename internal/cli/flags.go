package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/bus/sentry"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/hub"
)

// Flags that more than one command takes. Each function adds its flag and returns where the value will be.

func stateDirFlag(flags *pflag.FlagSet) *statedir.Dir {
	return (*statedir.Dir)(flags.String("state-dir", "/var/lib/npuguard", "`directory` for the journal, the saved state and the credentials"))
}

func nodeNameFlag(flags *pflag.FlagSet) *string {
	return flags.String("node-name", "", "the node's `name` in Kubernetes (default $NODE_NAME, else the host name)")
}

func configDirFlag(flags *pflag.FlagSet) *string {
	return flags.String("config-dir", "/etc/npuguard", "`directory` of faultCode.json and the other configuration files")
}

func hooksDirFlag(flags *pflag.FlagSet) *string {
	return flags.String("hooks-dir", "/etc/npuguard/hooks", "`directory` of the executable plugins")
}

func dryRunFlag(flags *pflag.FlagSet) *bool {
	return flags.Bool("dry-run", false, "decide and record, but write nothing to Kubernetes or kubelet, run no hook and reset nothing")
}

// blindLimit is how long good news holds without being confirmed.
type blindLimit time.Duration

func blindLimitFlag(flags *pflag.FlagSet) *time.Duration {
	limit := sentry.DefaultLimit
	flags.Var((*blindLimit)(&limit), "blind-limit", "how long a chip with no fresh verdict stays on offer to new pods; 0 for ever")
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

// kubeconfigFlag adds the flag whose value is for [kube.Connect].
func kubeconfigFlag(flags *pflag.FlagSet) *string {
	return flags.String("kubeconfig", "", "`file` that says how to reach Kubernetes (default $KUBECONFIG, else the pod's account, else no cluster)")
}

// inCluster reports whether the node has an API server.
func inCluster(kubeconfig string) bool {
	inPod := os.Getenv("KUBERNETES_SERVICE_HOST") != "" && os.Getenv("KUBERNETES_SERVICE_PORT") != ""
	return kubeconfig != "" || os.Getenv("KUBECONFIG") != "" || inPod
}

const usualKubeletDir = "/var/lib/kubelet"

// kubeletDirFlag returns what reads --kubelet-dir once the flags are parsed, as its default depends
// on --kubeconfig. The node has an allocator exactly if that is not empty.
func kubeletDirFlag(flags *pflag.FlagSet, kubeconfig *string) func() string {
	dir := flags.String("kubelet-dir", "", "kubelet's `directory`; if empty there is no allocator, and only driver processes make a chip busy "+
		"(default "+usualKubeletDir+" in a cluster, else empty)")
	return func() string {
		if !flags.Changed("kubelet-dir") && inCluster(*kubeconfig) {
			return usualKubeletDir
		}
		return *dir
	}
}

// hotReset is the incumbent's switch: -1 is off, and 0 and 2 are on.
type hotReset string

func hotResetFlag(flags *pflag.FlagSet) *hotReset {
	mode := hotReset("-1")
	flags.Var(&mode, "hot-reset", "0 or 2 to reset idle faulty chips, -1 not to; also written -hotReset")
	return &mode
}

func (h *hotReset) on() bool       { return *h != "-1" }
func (h *hotReset) String() string { return string(*h) }
func (h *hotReset) Type() string   { return "mode" }

func (h *hotReset) Set(value string) error {
	switch value {
	case "-1", "0", "2":
		*h = hotReset(value)
		return nil
	case "1":
		return errors.New("1 asks for online reset, under a running job, which npuguard never does: use 2 to reset idle chips")
	}
	return errors.New("use 0 or 2 to reset idle faulty chips, or -1 not to")
}

// logFlags adds the logging flags, and returns what makes the logger once they are parsed.
func logFlags(flags *pflag.FlagSet) func() (*slog.Logger, error) {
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

// maxNodeName leaves room for the prefix in the ConfigMap's name, which stops at 253.
const maxNodeName = 253 - len("mindx-dl-deviceinfo-")

// nodeName applies the defaults. The name goes into subjects, so only what Kubernetes allows will do.
func nodeName(given string) (string, error) {
	host, _ := os.Hostname()
	name := cmp.Or(given, os.Getenv("NODE_NAME"), strings.ToLower(host))
	if len(name) > maxNodeName || hub.CheckName(name) != nil {
		return "", fmt.Errorf("%.80q is not a node name: set --node-name to at most %d lower-case letters, digits, dashes and dots", name, maxNodeName)
	}
	return name, nil
}
