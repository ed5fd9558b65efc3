package cli

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/host/healthz"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

func TestTheIncumbentsCommandLines(t *testing.T) {
	const logFile = "/var/log/mindx-dl/devicePlugin/devicePlugin.log"
	for _, c := range []struct{ line, want, ignored string }{
		// As in its manifests.
		{
			"device-plugin -volcanoType=true -presetVirtualDevice=true -logFile=" + logFile + " -logLevel=0 --enable-healthz=true --healthz-address=11251",
			"run --http-listen=:11251 --volcano=true --dynamic-vnpu=false --log-file=" + logFile + " --log-level=info", "",
		},
		{
			"device-plugin -useAscendDocker=true -volcanoType=true -presetVirtualDevice=true -logFile=" + logFile + " -logLevel=0",
			"run --volcano=true --dynamic-vnpu=false --log-file=" + logFile + " --log-level=info", "-useAscendDocker",
		},
		{"/usr/local/bin/device-plugin -useAscendDocker=true -logFile=" + logFile + " -logLevel=0", "run --log-file=" + logFile + " --log-level=info", "-useAscendDocker"},
		{
			"device-plugin -mode ascend910 -useLargeModel=true -cacheExpirePeriod 5 -kubeConfig=/k",
			"run --kubeconfig=/k", "-mode -useLargeModel -cacheExpirePeriod",
		},

		{"device-plugin", "run", ""},
		{"device-plugin --dry-run", "run --dry-run", ""},
		{"device-plugin validate -", "validate -", ""},
		{"npuguard", "", ""},
		{"npuguard --help", "--help", ""},
		{"npuguard -version", "--version", ""},
		{"npuguard run -hotReset=2 -version", "--version", ""},
		{"npuguard --state-dir run -hotReset -1 -volcanoType -logLevel -1", "run --state-dir run --hot-reset=-1 --volcano=true --log-level=debug", ""},
		{"npuguard -hotReset=2 run", "--hot-reset=2 run", ""},
		{"device-plugin -presetVirtualDevice=false -shareDevCount 100 -softShareDevConfigDir=/s", "run --dynamic-vnpu=true --share-count=100 --soft-share-dir=/s", ""},
		{"device-plugin -enableSlowNode", "run --slow-node=true", ""},
		{"npuguard resetter --hotReset 0", "resetter --hot-reset=0", ""},
		{"npuguard detector -useSingleDieMode", "detector --single-die=true", ""},
		{"npuguard allocator -volcanoType=F -useAscendDocker=false", "allocator --volcano=false --chip-access=devices", ""},
		{"npuguard run --config-dir -hotReset -logFile -version --node-name=-fdFlag", "run --config-dir -hotReset --log-file=-version --node-name=-fdFlag", ""},
		{"npuguard run -listWatchPeriod 1800 -maxAge 9 -maxBackups=2 -logLevel=3", "run --poll-interval=600s --log-max-age=9 --log-max-backups=2 --log-level=error", ""},
		{"npuguard run --http-listen= -healthz-address 2000 -enable-healthz", "run --http-listen=:2000 --http-listen=", ""},
		{"npuguard run -healthz-address=2000 -tls-cert-file c -tls-private-key-file=k", "run --tls-cert-file=c --tls-private-key-file=k", "-healthz-address"},
		{
			"npuguard -deviceResetTimeout=60 -linkdownTimeout 30 -thirdPartyScanDelay=0 -getPodFromKubelet -getPodFromKubelet -checkCachedPods=false " +
				"-dealWatchHandler -edgeLogFile /e -autoStowing -shareDevCount=1 -softShareDevConfigDir= " +
				"-use310PMixedInsert=false -fdFlag=false",
			"run --share-count=1 --soft-share-dir= --mixed-insert=false",
			"-deviceResetTimeout -linkdownTimeout -thirdPartyScanDelay -getPodFromKubelet -checkCachedPods -dealWatchHandler -edgeLogFile " +
				"-autoStowing -fdFlag",
		},
	} {
		words, root := strings.Fields(c.line), newRoot()
		args, warnings, err := modernArgs(root, words[0], words[1:])
		var ignored []string
		for _, w := range warnings {
			ignored = append(ignored, strings.Fields(w)[0])
		}
		if got := strings.Join(args, " "); err != nil || got != c.want || strings.Join(ignored, " ") != c.ignored {
			t.Errorf("%s\ngave %q, %v, %v", c.line, got, warnings, err)
		}
		if cmd, rest, err := root.Find(args); err != nil || cmd != root && cmd.ParseFlags(rest) != nil {
			t.Errorf("%q is not a command line of ours: %v", args, errors.Join(err, cmd.ParseFlags(rest)))
		}
	}
}

func TestTheIncumbentsFlagsAreRefusedByName(t *testing.T) {
	for arg, lacks := range map[string]bool{
		"-autoStowing=false": true, "-fdFlag": true, "-shareDevCount=101": false, "-shareDevCount=0": false,
		"-logLevel=4": false, "-volcanoType=yes": false, "-healthz-address=80": false, "-maxAge=": false, "-logFile": false,
	} {
		name, _, _ := strings.Cut(arg, "=")
		if _, _, err := modernArgs(newRoot(), "npuguard", []string{arg}); err == nil || !strings.HasPrefix(err.Error(), name) || errors.Is(err, errLacking) != lacks {
			t.Errorf("%s gave %v", arg, err)
		}
	}
}

func TestAnUnknownFlagIsNamedWhole(t *testing.T) {
	for line, want := range map[string]string{
		"-useNextThing=true":      "unknown flag -useNextThing: neither",
		"run -hotreset 2":         "unknown flag -hotreset: did you mean -hotReset?",
		"upgrader -config-dir=/c": "unknown flag -config-dir: did you mean --config-dir?",
	} {
		if _, _, err := modernArgs(newRoot(), "npuguard", strings.Fields(line)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s gave %v", line, err)
		}
	}
}

func parsed[T any](t *testing.T, bind func(*pflag.FlagSet) T, args ...string) T {
	t.Helper()
	flags := pflag.NewFlagSet("test", pflag.ContinueOnError)
	read := bind(flags)
	bustest.Must(t, flags.Parse(args))
	return read
}

func TestTheKubeletDirFollowsTheCluster(t *testing.T) {
	for _, c := range []struct {
		kubeconfig, service string
		args                []string
		want                string
	}{
		{"", "", nil, ""},
		{"", "", []string{"--kubelet-dir=/k"}, "/k"},
		{"", "", []string{"--kubeconfig=c"}, option.UsualKubeletDir},
		{"c", "", nil, option.UsualKubeletDir},
		{"", "set", nil, option.UsualKubeletDir},
		{"c", "set", []string{"--kubelet-dir="}, ""},
	} {
		t.Setenv("KUBECONFIG", c.kubeconfig)
		t.Setenv("KUBERNETES_SERVICE_HOST", c.service)
		t.Setenv("KUBERNETES_SERVICE_PORT", c.service)
		if got := parsed(t, func(f *pflag.FlagSet) func() string { return option.KubeletDir(f, option.Kubeconfig(f)) }, c.args...)(); got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestTheLogFileIsRotated(t *testing.T) {
	dir := t.TempDir()
	if _, err := parsed(t, logFileFlags, "--log-file", dir)(); err == nil {
		t.Error("a directory was taken for a log file")
	}
	path := filepath.Join(dir, "plugin.log")
	bustest.Must(t, os.WriteFile(path, make([]byte, logFileMiB<<20-5), 0o600))
	stop, err := parsed(t, logFileFlags, "--log-file", path)()
	bustest.Must(t, err)
	fmt.Fprintln(os.Stderr, "a line of the log")
	stop()
	text, err := os.ReadFile(path)
	if files, _ := os.ReadDir(dir); err != nil || string(text) != "a line of the log\n" || len(files) != 2 {
		t.Errorf("the log is %.80q among %v: %v", text, files, err)
	}
}

func TestTheProbeOverHTTPS(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	pair := donor.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	bustest.Must(t, err)
	path := filepath.Join(t.TempDir(), "pair.pem")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	bustest.Must(t, os.WriteFile(path, text, 0o600))
	if _, err := parsed(t, tlsFlags, "--tls-cert-file", path)(); err == nil {
		t.Error("a certificate was taken without its key")
	}
	secure, err := parsed(t, tlsFlags, "--tls-cert-file", path, "--tls-private-key-file", path)()
	bustest.Must(t, err)
	address, err := healthz.Serve(t.Context(), "127.0.0.1:0", secure, healthz.Handler(nil))
	bustest.Must(t, err)
	resp, err := donor.Client().Get("https://" + address.String())
	bustest.Must(t, err)
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != http.StatusOK || string(body) != "ok" {
		t.Errorf("got %s: %s", resp.Status, body)
	}
}
