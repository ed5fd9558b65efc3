package kubectl

import (
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// What the plugin does in a cluster is tested in test/chart.
func TestBadCommandLinesAreRefusedBeforeAnyRequest(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "no-kubeconfig")
	for line, want := range map[string]string{
		"status a -l b=c":                     "in one way",
		"status --selector=":                  "-l is empty",
		"status -l a=b=c":                     "-l: ",
		"status -o xml":                       "wide, json, yaml",
		"why a 1 -o wide":                     "one of json, yaml",
		"why 5":                               `as in "kubectl npuguard why worker-3 5"`,
		"pause":                               "name a node",
		"pause --selector=":                   "-l is empty",
		"resume a --all":                      "in one way",
		"maintain":                            "name a node",
		"maintain a --reason rack 3 --for 1h": "as in: kubectl npuguard maintain a 0-3,6",
		"isolate a 5 --reason slot 3":         "put a reason in quotes",
		"isolate a 7-2":                       "7-2",
		"release --all":                       "both --code and --since",
		"release --code 1 --since 1h":         "name a node",
		"release a 5 --code 1 --since 1h":     "not both",
		"release a --code 1 --since 1h --all-levels":  "only isolations",
		"isolate a --reason worn 5":                   missing,
		"maintain a 1 --reason worn --for 1h":         missing,
		"status -n kube-system -l pool=a,zone!=north": missing,
	} {
		streams, _, out, notes := genericiooptions.NewTestIOStreams()
		status := Run(t.Context(), append(strings.Fields(line), "--kubeconfig", missing), streams)
		if status != exitFailed || out.Len() > 0 || !strings.Contains(notes.String(), want) {
			t.Errorf("%s: got %d, %q and %q; want %q", line, status, out, notes, want)
		}
	}
}
