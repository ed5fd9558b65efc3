package structure

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A package costs memory in each of a node's ten processes as soon as it is linked, used or not.
func TestTheNodesBinaryLinksOnlyTheKubernetesTypesThatItUses(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "../../cmd/npuguard").Output()
	if err != nil {
		t.Fatal(err)
	}
	got := slices.DeleteFunc(strings.Fields(string(out)), func(name string) bool {
		return !strings.HasPrefix(name, "k8s.io/api/") && !strings.HasPrefix(name, "k8s.io/client-go/kubernetes")
	})
	slices.Sort(got)
	if want := []string{"k8s.io/api/authorization/v1", "k8s.io/api/core/v1", "k8s.io/api/policy/v1"}; !slices.Equal(got, want) {
		t.Errorf("it links %v, want %v: what needs more belongs in npuguard-cluster", got, want)
	}
}

// The plugin runs on people's laptops, and reaches a node only through the API server.
func TestThePluginLinksNothingOfANode(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "../../cmd/kubectl-npuguard").Output()
	if err != nil {
		t.Fatal(err)
	}
	ofANode := regexp.MustCompile(`(?m)^.*(nats-io|npuguard/(services|internal/(bus|hub|driver|config))).*$`)
	if found := ofANode.FindAllString(string(out), -1); len(found) > 0 {
		t.Errorf("it links %v", found)
	}
}

// Each of these wakes, or takes memory in, every process that links it.
func TestTheLeanProgramLinksNoServerAndNoKubernetesClient(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "../../cmd/npuguard-lean").Output()
	if err != nil {
		t.Fatal(err)
	}
	heavy := regexp.MustCompile(`(?m)^.*(nats-server|k8s.io/(api|client-go|kubelet)/|client_golang|npuguard/internal/(hub|view|kube)).*$`)
	if found := heavy.FindAllString(string(out), -1); len(found) > 0 {
		t.Errorf("it links %v", found)
	}
}
