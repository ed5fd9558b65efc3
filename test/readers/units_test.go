package readers

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/testkit/kubelettest"
	"github.com/npuguard/npuguard/test/rig"
)

// divided starts a node with the incumbent's flags, on a Node that it has labelled, and isolates a chip by the given name.
// It returns the first version that lists the isolation.
func divided(t *testing.T, p product, vnpus map[npu.ChipID][]string, isolate string, flags ...string) (*story, version) {
	t.Parallel()
	s := &story{record: record{product: p}, t: t, kubelet: kubelettest.New(t)}
	s.n = bench.NewNode(t, rig.Options{
		Chips: simulator.Config{Hardware: p.hardware, VNPUs: vnpus}, Kube: true,
		Args: append(flags, "--kubelet-dir", s.kubelet.Dir, "--job-files-dir=", "--chip-access=env"),
	})
	s.api = s.n.Kube.Client.CoreV1()
	defer s.watch()()
	_, err := s.api.Nodes().Patch(t.Context(), s.n.Name, types.MergePatchType, []byte(`{"metadata": {"labels": {"servertype": "Ascend-8255"}}}`), metav1.PatchOptions{})
	s.must(err)
	s.n.Start()
	s.must(s.n.Clock.SetRate(4))
	s.command("isolate", isolate, "--reason", "a loose cable")
	s.await("the Node to be patched", func() bool { return s.node().Labels["accelerator"] != "" })
	newest := s.awaitVersion("the isolation", func(v version) bool { return v.Data["ManuallySeparateNPU"] == s.name(1) })
	return s, s.sofar()[newest]
}

func (s *story) wantList(v version, suffix string, want ...string) {
	s.t.Helper()
	got := s.list(s.t, v, suffix)
	if suffix == "-Fault" {
		got = pick.Each(s.faults(s.t, v), func(f fault) string { return f.Chip })
	}
	if !valid(s.t, v) || !sameSet(got, pick.Each(want, func(name string) string { return s.kind + "-" + name })) {
		s.t.Errorf("%s%s has %v, and should have %v", s.resource(), suffix, got, want)
	}
}

// awaitBaseDevices waits until kubelet has, over all resources, just what baseDeviceInfos names.
func (s *story) awaitBaseDevices() {
	s.t.Helper()
	listed := slices.Collect(maps.Keys(baseDevices(s.t, s.node())))
	s.kubelet.Await(fmt.Sprint(listed), func(v kubelettest.View) bool {
		var offered []string
		for _, devices := range v.All {
			for _, d := range devices {
				offered = append(offered, d.GetID())
			}
		}
		return sameSet(offered, listed)
	})
}

// With a vNPU in baseDeviceInfos, Volcano goes by the list of free chips.
func TestReadersOfStaticVNPUs(t *testing.T) {
	s, v := divided(t, product{simulator.Ascend310P, "Ascend310P", 4}, map[npu.ChipID][]string{1: {"vir02", "vir04"}, 2: {"vir02"}},
		"Ascend310P-4c-117-1", "-volcanoType=true")
	s.wantList(v, "", "0", "3")
	s.wantList(v, "-Unhealthy", "1")
	s.wantList(v, "-Recovering")
	s.wantList(v, "-Fault", "2c-116-1", "4c-117-1")
	s.awaitBaseDevices()
	needsOneProduct(t, &record{product: s.product, versions: []version{v}})
}

func TestReadersOfDynamicVNPUs(t *testing.T) {
	s, v := divided(t, product{a3, "Ascend910", 16}, map[npu.ChipID][]string{2: {"vir06_1c_16g"}}, "1", "-volcanoType=true", "-presetVirtualDevice=false")
	s.wantList(v, "", strings.Fields("0 3 4 5 6 7 8 9 10 11 12 13 14 15")...)
	s.wantList(v, "-Unhealthy", "1")
	labels := s.node().Labels
	if labels["servertype"] != "Ascend910A3-24" || labels["accelerator"] != "huawei-Ascend910" || labels["node.kubernetes.io/npu.chip.name"] == "" {
		t.Errorf("the labels are %v", labels)
	}
	cores, _ := strconv.Atoi(strings.Split(labels["servertype"], "-")[1])
	s.kubelet.Await("the label's cores for each chip", func(v kubelettest.View) bool {
		return len(v.All) == 1 && len(v.All["huawei.com/npu-core"]) == cores*s.chips
	})
}

func TestReadersOfPlainShares(t *testing.T) {
	s, v := divided(t, product{simulator.Ascend310P, "Ascend310P", 4}, nil, "Ascend310P-1-0", "-shareDevCount=2")
	s.wantList(v, "", "0-0", "0-1", "2-0", "2-1", "3-0", "3-1")
	s.wantList(v, "-Unhealthy", "1-0", "1-1")
	s.wantList(v, "-Fault", "1-0", "1-1")
	s.awaitBaseDevices()

	defer s.watch()()
	s.kubelet.Await("the isolation", func(v kubelettest.View) bool { return len(v.Healthy()) == 6 })
	_, err := s.kubelet.Admit(t.Context(), kubelettest.Pod{Namespace: metav1.NamespaceDefault, Name: "sharer"}, 1)
	s.must(err)
	s.awaitVersion("one share fewer", func(v version) bool { return len(s.list(t, v, "")) == 5 })
}

// Where the incumbent would exit, faults are still told, and Volcano finds every other chip kept from it.
func TestReadersOfANodeThatRefusesItsFlags(t *testing.T) {
	s, v := divided(t, product{simulator.Duo, "Ascend310P", 8}, nil, "1", "-volcanoType=true", "-presetVirtualDevice=false")
	s.wantList(v, "")
	s.wantList(v, "-Unhealthy", "1")
	s.wantList(v, "-Recovering", "0", "2", "3", "4", "5", "6", "7")
	s.kubelet.Await("no healthy core", func(v kubelettest.View) bool { return len(v.Devices) > 0 && len(v.Healthy()) == 0 })
	why, _ := s.n.Command("why", "0").Output() // its words are what is judged
	for place, text := range map[string]string{"why": string(why), "the log": s.n.Log(), "the Event": s.n.AwaitEvent("NPUWithheld").Message} {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), "(-presetVirtualDevice=false) does not work on this product (300I Duo)") {
			t.Errorf("%s does not give the cause:\n%s", place, text)
		}
	}
}
