// Package monitoring tests deploy/monitoring. What needs Prometheus is behind the tag "monitoring".
package monitoring

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

const (
	rulesFile     = "../../deploy/monitoring/alerts.yaml"
	ruleTestsFile = "../../deploy/monitoring/alerts_test.yaml"
	dashboardFile = "../../deploy/monitoring/dashboard.json"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	bustest.Must(t, err)
	return string(text)
}

// captures returns the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	return found
}

func TestEveryAlertHasARunbookEntryAndATest(t *testing.T) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert       string
				Annotations map[string]string
			}
		}
	}
	bustest.Must(t, yaml.Unmarshal([]byte(read(t, rulesFile)), &file))
	fired := captures(`alertname: (\w+)\n +exp_alerts:\n`, read(t, ruleTestsFile))
	var alerts []string
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			alerts = append(alerts, rule.Alert)
			if link := rule.Annotations["runbook"]; link != "docs/guides/runbook.md#"+strings.ToLower(rule.Alert) {
				t.Errorf("%s links to %q", rule.Alert, link)
			}
			if !slices.Contains(fired, rule.Alert) {
				t.Errorf("no test makes %s fire", rule.Alert)
			}
		}
	}
	slices.Sort(alerts)
	for _, page := range []string{"runbook.md", "runbook.zh.md"} {
		entries := slices.Sorted(slices.Values(captures(`(?m)^## (\w+)\n\n\S`, read(t, "../../docs/guides/"+page))))
		if len(alerts) == 0 || !slices.Equal(entries, alerts) {
			t.Errorf("%s has\n%v\nand the alerts are\n%v", page, entries, alerts)
		}
	}
}

// Rules that were loaded from 8ce32dc link to docs/runbook.md. The check of links holds where each heading leads.
func TestTheLinksOfReleasedAlertsLeadOn(t *testing.T) {
	entries := captures(`(?m)^## Npuguard(\w+)\n\nSee \[\w+\]\(guides/runbook\.md#\w+\)`, read(t, "../../docs/runbook.md"))
	for alert := range strings.FieldsSeq(`Unreachable ServiceDown ServiceNotReady ConfigRefused ConfigMapWritesFailing EventsDropped
		DriverBlind ChipUnreadable ChipIsolated ChipNeedsRepair ChipUnhealthy IsolationWave ResetFailed ResetStuck HookFailing
		ResetsPaused MassIsolation FleetMassIsolation HubUnreachable NodeSilent FleetConfigMapsStale`) {
		if !slices.Contains(entries, alert) {
			t.Errorf("docs/runbook.md does not lead on from Npuguard%s", alert)
		}
	}
}

// The table of metrics is itself held to the code, in internal/view/metrics.
func TestOnlyDocumentedMetricsAreUsed(t *testing.T) {
	documented := captures("(?m)^\\| `(npuguard_\\w+)`", read(t, "../../docs/reference/monitoring.md")+read(t, "../../docs/reference/fleet-operations.md"))
	for _, file := range []string{rulesFile, ruleTestsFile, dashboardFile} {
		for _, name := range captures(`(npuguard_\w+)`, read(t, file)) {
			if !slices.Contains(documented, strings.TrimSuffix(name, "_bucket")) {
				t.Errorf("%s uses %s, which is no metric", file, name)
			}
		}
	}
}
