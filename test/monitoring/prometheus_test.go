//go:build monitoring

package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/test/rig"
)

var bench rig.Rig //nolint:gochecknoglobals // one binary serves all the tests

func TestMain(m *testing.M) { os.Exit(bench.Main(m)) }

func TestAlertRulesPassPromtool(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"check", "rules", "--lint-fatal", rulesFile}, {"test", "rules", ruleTestsFile}} {
		if out, err := exec.Command("promtool", args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
}

type prometheus struct {
	t   *testing.T
	url string
}

// startPrometheus scrapes the target, and evaluates our alert rules.
func startPrometheus(t *testing.T, target string) prometheus {
	dir := t.TempDir()
	rules, err := filepath.Abs(rulesFile)
	bustest.Must(t, err)
	config := fmt.Sprintf(`{global: {scrape_interval: 2s, evaluation_interval: 1s}, rule_files: [%q],
  scrape_configs: [{job_name: any, static_configs: [{targets: [%q]}]}]}`, rules, target)
	bustest.Must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o644))
	log, err := os.Create(filepath.Join(dir, "log"))
	bustest.Must(t, err)
	defer log.Close()
	cmd := exec.Command("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = dir, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	bustest.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it was killed
		if t.Failed() {
			t.Log(read(t, log.Name()))
		}
	})
	var addresses []string
	bustest.Eventually(t, "Prometheus to start", func() bool {
		text := read(t, log.Name())
		addresses = captures(`"Listening on".* address=(\S+)`, text)
		return addresses != nil && strings.Contains(text, "ready to receive")
	})
	return prometheus{t, "http://" + addresses[0]}
}

// await waits until the query gives a number, and returns the labels of its first series.
func (p prometheus) await(query string) map[string]string {
	p.t.Helper()
	var answer struct {
		Error string
		Data  struct {
			Result []struct {
				Metric map[string]string
				Value  [2]any
			}
		}
	}
	bustest.Eventually(p.t, "a result of "+query, func() bool {
		resp, err := http.PostForm(p.url+"/api/v1/query", url.Values{"query": {query}})
		bustest.Must(p.t, err)
		defer resp.Body.Close()
		bustest.Must(p.t, json.NewDecoder(resp.Body).Decode(&answer))
		if answer.Error != "" {
			p.t.Fatalf("%s: %s", query, answer.Error)
		}
		return len(answer.Data.Result) > 0 && answer.Data.Result[0].Value[1] != "NaN"
	})
	return answer.Data.Result[0].Metric
}

func TestDashboardAndAlertsSeeARealRun(t *testing.T) {
	t.Parallel()
	n := bench.NewNode(t, rig.Options{Resets: true, Args: []string{"--blind-limit=1s"}})
	n.WriteConfig(configfile.RulesName, `{"FaultFrequency": [
		{"EventId": ["80E18005"], "TimeWindow": 86400, "Times": 3, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": 3600, "MaxReleases": 2}]}`)
	n.WriteHook("probe", "exit 1")
	n.WriteConfig(configfile.PluginsName, `[{"pluginName": "probe", "state": "ON", "hooks": ["PreReset"], "timeoutSeconds": 120}]`)
	n.Start()
	p := startPrometheus(t, strings.TrimPrefix(n.URL(), "http://"))
	p.await(`npuguard_faults_total`) // only what happens after a first scrape is an increase

	bustest.Must(t, n.Chips.Raise(1, 0x8C03A000))
	n.AwaitFacts("reset.finished", 1)
	bustest.Must(t, n.Chips.Burst(5, 0x80E18005, 3))
	n.Publish(role.Operator, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Who: "on-call", Action: &pb.Command_Pause_{Pause: &pb.Command_Pause{}}}}})
	bustest.Must(t, n.Chips.Wear(3, 16))
	n.WriteConfig(configfile.TableName, "{")
	bustest.Must(t, n.Chips.Break(simulator.Trouble{Effect: simulator.Fail, Chips: []npu.ChipID{7}}))

	p.await(`npuguard_resets_total{outcome="succeeded"} == 1`)
	p.await(`npuguard_isolations_total{chip="Ascend910-5"} == 1`)
	p.await(`npuguard_chip_next_step{chip="Ascend910-5", by="npuguard"} unless on (chip) ALERTS`)
	n.Publish(role.Operator, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Who: "on-call", Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: 2}}}}})
	for _, alert := range []string{
		`"NpuguardChipIsolated", chip="Ascend910-2"`, `"NpuguardHookFailing", hook="PreReset", alertstate="firing"`,
		`"NpuguardChipWorn", chip="Ascend910-3"`, `"NpuguardResetsPaused"`, `"NpuguardConfigRefused", file="faultCode.json"`,
	} {
		p.await(fmt.Sprintf(`ALERTS{node=%q, alertname=%s}`, n.Name, alert))
	}

	headlines := headlinesOf(t, n)

	var dashboard struct {
		Templating struct{ List []struct{ Query string } }
		Panels     []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}
	bustest.Must(t, json.Unmarshal([]byte(read(t, dashboardFile)), &dashboard))
	if !slices.ContainsFunc(dashboard.Templating.List, func(v struct{ Query string }) bool {
		metric := captures(`^label_values\((\w+), node\)$`, v.Query)
		return metric != nil && p.await(metric[0])["node"] == n.Name
	}) {
		t.Error("no variable lists the node")
	}
	variables := strings.NewReplacer("$node", n.Name, "$__range", "1d")
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 && panel.Type != "row" {
			t.Errorf("%q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			labels := p.await(variables.Replace(target.Expr))
			if want, ok := headlines[panel.Title]; ok {
				p.await(fmt.Sprintf("(%s) >= %v <= %v", variables.Replace(target.Expr), want.least, want.most))
				delete(headlines, panel.Title)
			}
			for _, name := range captures(`{{(\w+)}}`, target.LegendFormat) {
				if labels[name] == "" {
					t.Errorf("the legend of %q wants %s, and the series has %v", panel.Title, name, labels)
				}
			}
		}
	}

	if len(headlines) > 0 {
		t.Errorf("the dashboard lacks %v", headlines)
	}

	n.Stop()
	p.await(fmt.Sprintf(`ALERTS{node=%q, alertname="NpuguardUnreachable"}`, n.Name))
}
