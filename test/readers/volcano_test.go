package readers

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/pick"
)

// volcano is the scheduler's Ascend plugin.
func volcano() []demand {
	return []demand{
		{"baseDeviceInfos", nil, needsBaseDevices},
		{"a numeric DeviceID", only(a5), needsDeviceID},
		{"every withheld chip listed", nil, needsWithheldListed},
		{"no more free chips than idle ones", nil, needsStableNode},
		{"the accelerator label and its fault list", nil, needsAccelerator},
		{"an UpdateTime that grows", nil, needsGrowingTime},
		{"a write every 600 s", nil, needsWrites},
		{"its choice of chips, oldest first", nil, needsItsChoice},
		{"AscendReal", nil, needsRealChips},
		{"IP and SuperDeviceID", only(a2, a3, a5), needsAddresses},
		{"the memory label", only(a2, a3, a5), needsMemory},
		{"the node's status by its switches", only(a3), needsNodeStatus},
		{"a sound node during a reset", only(a3), needsSoundNodeInAReset},
		{"no list left on the Node", nil, needsNoLeftovers},
	}
}

func needsBaseDevices(t *testing.T, r *record) {
	for _, m := range r.moments {
		var offered []string
		for _, d := range m.kubelet.Devices {
			offered = append(offered, d.GetID())
		}
		if listed := slices.Collect(maps.Keys(baseDevices(t, m.node))); !sameSet(listed, offered) {
			t.Errorf("with %s it lists %v, and kubelet has %v", m.name, listed, offered)
		}
	}
}

func needsDeviceID(t *testing.T, r *record) {
	for _, m := range r.moments {
		if model := m.node.Labels["node.kubernetes.io/npu.chip.name"]; !strings.HasPrefix(model, "Ascend950") {
			t.Errorf("with %s the chip is called %q", m.name, model)
		}
		base := baseDevices(t, m.node)
		for chip := range r.chips {
			// The simulated logic ids run against the physical ones.
			if d := base[fmt.Sprint("npu-", chip)]; d.DeviceID == nil || int(*d.DeviceID) != r.chips-1-chip {
				t.Errorf("with %s chip %d is %+v", m.name, chip, d)
			}
		}
	}
}

// freeChips works them out as Volcano does by default, with no look at the list of free chips.
func freeChips(t *testing.T, r *record, m moment) []string {
	v := r.versions[m.version]
	taken := slices.Concat(r.list(t, v, "-Unhealthy"), r.list(t, v, "-Recovering"))
	for i := range m.pods {
		taken = append(taken, r.jobs[i].chips...)
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(baseDevices(t, m.node))), func(chip string) bool { return slices.Contains(taken, chip) })
}

func needsWithheldListed(t *testing.T, r *record) {
	for _, m := range r.moments {
		v := r.versions[m.version]
		listed := pick.Distinct(slices.Concat(r.list(t, v, "-Unhealthy"), r.list(t, v, "-Recovering")))
		if withheld := len(m.kubelet.Devices) - len(m.kubelet.Healthy()); len(listed) < withheld {
			t.Errorf("with %s kubelet lacks %d chips, and only %v are listed", m.name, withheld, listed)
		}
		for _, chip := range freeChips(t, r, m) {
			// While pods run, kubelet's devices are only a count.
			if len(m.pods) == 0 && !slices.Contains(m.kubelet.Healthy(), chip) {
				t.Errorf("with %s it would choose %s, which kubelet does not offer", m.name, chip)
			}
		}
	}
}

func needsStableNode(t *testing.T, r *record) {
	for _, m := range r.moments {
		idle := int64(len(m.kubelet.Healthy()))
		for _, pod := range m.pods {
			for _, asked := range pod.Spec.Containers[0].Resources.Limits {
				idle -= asked.Value()
			}
		}
		if free := freeChips(t, r, m); int64(len(free)) > idle {
			t.Errorf("with %s it finds %v free, and the Node has %d idle", m.name, free, idle)
		}
	}
}

func needsAccelerator(t *testing.T, r *record) {
	m := r.moment(t, "faults")
	kind, huaweis := strings.CutPrefix(m.node.Labels["accelerator"], "huawei-")
	if !huaweis || m.kubelet.Resource != "huawei.com/"+kind {
		t.Fatalf("the label is %q, and the resource %s", m.node.Labels["accelerator"], m.kubelet.Resource)
	}
	faults := decode[[]fault](t, r.versions[m.version].info(t).DeviceInfo.DeviceList["huawei.com/"+kind+"-Fault"])
	if !slices.ContainsFunc(faults, func(f fault) bool {
		return f.Chip == fmt.Sprint(kind, "-", broken) && f.Type == "CardUnhealthy" && f.Level == "SeparateNPU"
	}) {
		t.Errorf("nothing would move a job from the broken chip: %+v", faults)
	}
}

func needsGrowingTime(t *testing.T, r *record) {
	var last int64
	for i, v := range r.ours() {
		now := v.info(t).DeviceInfo.UpdateTime
		if now <= last {
			t.Errorf("version %d has the time %d, after %d", i, now, last)
		}
		last = now
	}
}

func needsWrites(t *testing.T, r *record) {
	quiet := r.during(r.quiet)
	if gap := quiet[len(quiet)-1].info(t).DeviceInfo.UpdateTime - quiet[len(quiet)-2].info(t).DeviceInfo.UpdateTime; gap > 600 {
		t.Errorf("a quiet node wrote nothing for %d s", gap)
	}
}

func needsItsChoice(t *testing.T, r *record) {
	for _, j := range r.jobs {
		chosen := strings.ReplaceAll(j.pod.Annotations[r.resource()], r.kind+"-", "")
		if given := j.env["ASCEND_VISIBLE_DEVICES"]; given != chosen || j.pod.Annotations[queueKey] != "18446744073709551615" {
			t.Errorf("%s was to get %s and got %s; its place in the queue is %s", j.pod.Name, chosen, given, j.pod.Annotations[queueKey])
		}
	}
}

func needsRealChips(t *testing.T, r *record) {
	for _, j := range r.jobs {
		if said := split(j.pod.Annotations[realKey]); !sameSet(said, j.chips) {
			t.Errorf("%s has %v, and is said to have %v", j.pod.Name, j.chips, said)
		}
	}
}

func needsAddresses(t *testing.T, r *record) {
	base, addresses := baseDevices(t, r.moment(t, "running jobs").node), map[string]bool{}
	for chip := range r.chips {
		d := base[fmt.Sprint(r.kind, "-", chip)]
		_, err := netip.ParseAddr(d.IP)
		switch {
		case d.SuperDeviceID == nil:
			t.Errorf("chip %d has no SuperDeviceID", chip)
		case r.is(a5), r.is(a2) && chip == addressless:
			if d.IP != "" {
				t.Errorf("chip %d has no address, and %q would be copied", chip, d.IP)
			}
		case err != nil || addresses[d.IP]:
			t.Errorf("chip %d has the address %q", chip, d.IP)
		}
		addresses[d.IP] = true
	}
	// One job may have pods whose entries Volcano made, and pods whose entries are ours.
	for _, j := range r.jobs {
		for _, ours := range rankOf(t, r, j).Devices {
			if d := base[r.kind+"-"+ours.ID]; d.IP != ours.IP || d.SuperDeviceID == nil || fmt.Sprint(*d.SuperDeviceID) != ours.SuperDeviceID {
				t.Errorf("the Node says %+v, and %s says %+v", d, j.pod.Name, ours)
			}
		}
	}
}

func needsMemory(t *testing.T, r *record) {
	if label := r.moment(t, "idle").node.Labels["mind-cluster/npu-chip-memory"]; !regexp.MustCompile(`^(64|128)G$`).MatchString(label) {
		t.Errorf("the label is %q", label)
	}
}

// needsNoLeftovers is for its old releases, which read the chips from the Node.
func needsNoLeftovers(t *testing.T, r *record) {
	node := r.moment(t, "idle").node
	keys := slices.Concat(slices.Collect(maps.Keys(node.Labels)), slices.Collect(maps.Keys(node.Annotations)))
	left := slices.DeleteFunc(keys, func(key string) bool {
		return !strings.HasPrefix(key, "huawei.com/Ascend") && !strings.HasPrefix(key, "huawei.com/npu")
	})
	if !sameSet(left, []string{r.resource() + "-owner"}) {
		t.Errorf("only the operator's own annotation should be left, and the Node has %v", left)
	}
}
