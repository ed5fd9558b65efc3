package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

func refusal(t *testing.T, cmd *exec.Cmd, want string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err == nil || !strings.Contains(string(out), want) || strings.Count(string(out), "\n") != 1 {
		t.Errorf("%v: got %v and %q, want a failure and one line with %q", cmd.Args[1:], err, out, want)
	}
}

func TestBadStartGivesOneClearLine(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	bustest.Must(t, err)
	defer taken.Close()
	n := bench.NewNode(t, rig.Options{SimDriver: true})
	run := func(extra ...string) *exec.Cmd {
		return n.Command(append(append([]string{"run"}, n.Args...), extra...)...)
	}
	for want, args := range map[string][]string{
		"online reset":               {"-hotReset=1"},
		"unknown flag: --nonsense":   {"--nonsense"},
		"take it from your MindClus": {"--config-dir", t.TempDir()},
		"is not a node name":         {"--node-name", "a b.>"},
		"is not a loopback address":  {"--bus-listen", "0.0.0.0:0"},
		"--log-level":                {"--log-level", "loud"},
		"another --http-listen":      {"--http-listen", taken.Addr().String()},
		"another --bus-listen":       {"--bus-listen", taken.Addr().String()},
	} {
		refusal(t, run(args...), want)
	}
	fromEnvironment := run()
	fromEnvironment.Env = append(fromEnvironment.Env, "NPUGUARD_RESET_BUDGET=many")
	refusal(t, fromEnvironment, "NPUGUARD_RESET_BUDGET")

	newer := t.TempDir()
	bustest.Must(t, os.WriteFile(filepath.Join(newer, "format"), []byte("2\n"), 0o644))
	refusal(t, run("--state-dir", newer), "run a newer npuguard")
	if entries, _ := os.ReadDir(newer); len(entries) != 1 {
		t.Errorf("the newer state directory was touched: %v", entries)
	}

	n.Start()
	refusal(t, run(), "already running")
	refusal(t, n.Command("upgrader", "--http-listen="), "already running")
}

func TestRunRestartsWhatDiesAndSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{SimDriver: true})
	n.Start()
	var address []string
	bustest.Eventually(t, "the address in the log", func() bool {
		address = regexp.MustCompile(`all services are ready.* http=(\S+)`).FindStringSubmatch(n.Log())
		return address != nil
	})
	awaitProbe := func(path, want string) {
		t.Helper()
		bustest.Eventually(t, path+" to give "+want, func() bool {
			resp, err := http.Get("http://" + address[1] + path)
			bustest.Must(t, err)
			defer resp.Body.Close()
			body, err := io.ReadAll(resp.Body)
			bustest.Must(t, err)
			return strings.HasPrefix(fmt.Sprint(resp.StatusCode, " ", string(body)), want)
		})
	}
	n.Signal(role.Hookrunner, syscall.SIGSTOP)
	awaitProbe("/readyz", "503 waiting for the hookrunner")
	awaitProbe("/", "200 ok")

	for _, r := range rig.Services() {
		n.Kill(r)
	}
	awaitProbe("/readyz", "200 ok")
	bustest.Must(t, n.Chips.Raise(4, stuck))
	n.AwaitConfigMap("the fault", func(v rig.View) bool { return v.Lists["Unhealthy"] == "Ascend910-4" })
}

func TestDemo(t *testing.T) {
	t.Parallel()
	realFiles := bench.NewNode(t, rig.Options{SimDriver: true, Huawei: true}).ConfigDir
	for name, c := range map[string]struct {
		args []string
		want []string
	}{
		"its own files": {nil, []string{"released from ManuallySeparateNPU: quiet for 5s", "PreReset of npuSnapshot: ok"}},
		"real files":    {[]string{"--config-dir", realFiles}, []string{"released from ManuallySeparateNPU by the demo"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := bench.Command(append([]string{"demo"}, c.args...)...)
			cmd.Dir = t.TempDir()
			cmd.Env = append(cmd.Env, "TMPDIR="+cmd.Dir, "KUBECONFIG=/nowhere")
			out, err := cmd.CombinedOutput()
			for _, want := range append(c.want, "isolated: 80E18005 occurred 3 times", "reset succeeded",
				"AfterReset of resetRecord: ok", "CheckCode", "as 5 processes exported it", "█") {
				if err != nil || !strings.Contains(string(out), want) {
					t.Fatalf("got %v, and no %q in:\n%s", err, want, out)
				}
			}
			if strings.Count(string(out), "reset started") != 1 {
				t.Errorf("the story has one reset:\n%s", out)
			}
			if left, _ := os.ReadDir(cmd.Dir); len(left) > 0 {
				t.Errorf("it left %v behind", left)
			}
		})
	}
}
