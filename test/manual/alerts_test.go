//go:build manual

package manual

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// scrape holds values by series.
type scrape map[string]string

// scrape reads the story's nodes and its hub's web server, as Prometheus would.
func (s *story) scrape() scrape {
	found := scrape{}
	for _, target := range s.targets {
		labels := fmt.Sprintf(`job="npuguard",instance=%q`, target)
		found["up{"+labels+"}"] = "0"
		text, err := get(s.t.Context(), target+"/metrics")
		if err != nil {
			continue
		}
		found["up{"+labels+"}"] = "1"
		for line := range strings.Lines(text) {
			if gap := strings.LastIndexByte(line, ' '); strings.HasPrefix(line, "npuguard_") {
				name, own, _ := strings.Cut(strings.TrimSuffix(line[:gap], "}"), "{")
				found[name+"{"+labels+","+own+"}"] = strings.TrimSpace(line[gap:])
			}
		}
	}
	return found
}

func get(ctx context.Context, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return string(text), err
}

// condition returns the expression of the alert after which the section is named.
func (s *story) condition() string {
	var rules struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	text, err := os.ReadFile("../../deploy/monitoring/alerts.yaml")
	s.check(err)
	s.check(yaml.Unmarshal(text, &rules))
	for _, group := range rules.Groups {
		for _, rule := range group.Rules {
			if rule.Alert == s.section {
				return rule.Expr
			}
		}
	}
	s.fail("there is no alert %s", s.section)
	return ""
}

// holds has promtool evaluate the condition on a minute and a half that began with one scrape and went on with another.
func (s *story) holds(condition string, before, now scrape) bool {
	type object = map[string]any
	all := maps.Clone(before)
	maps.Copy(all, now)
	var input []object
	for series := range all {
		first, then := "_", "stale"
		if value, ok := before[series]; ok {
			first = value
		}
		if value, ok := now[series]; ok {
			then = value
		}
		input = append(input, object{"series": series, "values": first + strings.Repeat(" "+then, 3)})
	}
	text, err := yaml.Marshal(object{"tests": []object{{"interval": "30s", "input_series": input, "promql_expr_test": []object{{"expr": condition, "eval_time": "90s"}}}}})
	s.check(err)
	s.check(os.WriteFile(s.path("alert.yaml"), text, 0o600))
	// The file expects no result, so a result is a failure that lists it.
	output, err := exec.Command("promtool", "test", "rules", s.path("alert.yaml")).CombinedOutput()
	if err != nil && !strings.Contains(string(output), "got:") {
		s.fail("promtool: %v\n%s", err, output)
	}
	return err != nil
}

// fires waits until the section's alert would fire, given the time. Counters count from the node's start, or the last "ends".
func (s *story) fires([]string) {
	condition := s.condition()
	s.eventually(func() string {
		if s.holds(condition, s.calm, s.scrape()) {
			return ""
		}
		status, _ := s.sh.run("npuguard status --timeout 2s", "")
		return s.section + " does not fire:\n" + status
	})
}

// ends waits until the alert would end, if nothing more happened.
func (s *story) ends([]string) {
	condition := s.condition()
	s.eventually(func() string {
		if s.calm = s.scrape(); !s.holds(condition, s.calm, s.calm) {
			return ""
		}
		status, _ := s.sh.run("npuguard status --timeout 2s", "")
		return s.section + " goes on:\n" + status
	})
}

func TestEachEntryOfTheRunbookIsTriedUnderItsAlert(t *testing.T) {
	const page = "guides/runbook.md"
	var untried []string
	for _, st := range withScenes(t, page, pages(t, false)[page]) {
		if st.kind == heading && strings.HasPrefix(st.text, "Npuguard") {
			untried = append(untried, st.text)
		} else if st.kind == hidden && st.text == "fires" && len(untried) > 0 {
			untried = slices.Delete(untried, len(untried)-1, len(untried))
		}
	}
	if len(untried) > 0 {
		t.Errorf("no scene brings about %v", untried)
	}
}
