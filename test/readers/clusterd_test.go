package readers

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// clusterD merges all nodes into the ConfigMaps that Volcano reads.
func clusterD() []demand {
	return []demand{
		{"the consumer label", nil, needsLabel},
		{"a matching CheckCode", nil, needsCheckCode},
		{"a valid previous version", nil, needsValidPrevious},
		{"the keys of the resource", nil, needsKeys},
		{"one product in all keys", nil, needsOneProduct},
		{"each code in the map", nil, needsCodesInMap},
		{"at most one change a second", nil, needsSlowChanges},
		{"no heartbeat", nil, needsNoHeartbeat},
		{"a SwitchInfoCfg that parses", nil, needsParsableSwitches},
		{"each listed switch fault in the map", only(a3), needsSwitchMap},
		{"the annotations for ping mesh", only(a3, a5), needsPingMesh},
		{"the chips of each job", nil, needsJobsChips},
		{"nothing for its own isolation", nil, countsForItself},
	}
}

func needsLabel(t *testing.T, r *record) {
	for i, v := range r.versions {
		if v.Labels["mx-consumer-cim"] != "true" {
			t.Errorf("version %d has the labels %v", i, v.Labels)
		}
	}
}

// valid encodes the info again, so a field that ClusterD does not know would spoil it.
func valid(t *testing.T, v version) bool {
	info := v.info(t)
	again, err := json.Marshal(info.DeviceInfo)
	return err == nil && info.CheckCode == fmt.Sprintf("%x", sha256.Sum256(again))
}

func needsCheckCode(t *testing.T, r *record) {
	for i, v := range r.versions {
		if valid(t, v) == v.spoiled {
			t.Errorf("version %d is judged wrongly: %s", i, v.Data["DeviceInfoCfg"])
		}
	}
}

// passedOn returns the lists that ClusterD has, after the versions up to one.
func passedOn(t *testing.T, r *record, upTo int) (lists map[string]string) {
	for i, v := range r.versions[:upTo+1] {
		if valid(t, v) && (i == 0 || valid(t, r.versions[i-1])) {
			lists = v.info(t).DeviceInfo.DeviceList
		}
	}
	return lists
}

func needsValidPrevious(t *testing.T, r *record) {
	m := r.moment(t, "a spoiled version")
	if !valid(t, r.versions[m.version-1]) || !valid(t, r.versions[m.version]) {
		t.Error("no two good versions follow the spoiled one")
	}
	for _, m := range r.moments {
		if got, want := passedOn(t, r, m.version), r.versions[m.version].info(t).DeviceInfo.DeviceList; !maps.Equal(got, want) {
			t.Errorf("with %s it has %v, and the ConfigMap %v", m.name, got, want)
		}
	}
}

func needsKeys(t *testing.T, r *record) {
	suffixes := []string{"", "-Unhealthy", "-Recovering", "-Fault"}
	if !r.is(a310) { // which has no network, and whose missing list ClusterD takes as empty
		suffixes = append(suffixes, "-NetworkUnhealthy")
	}
	for i, v := range r.ours() {
		for _, suffix := range suffixes {
			if _, present := v.info(t).DeviceInfo.DeviceList[r.resource()+suffix]; !present {
				t.Errorf("version %d lacks %s", i, r.resource()+suffix)
			}
		}
	}
}

func needsOneProduct(t *testing.T, r *record) {
	for i, v := range r.ours() {
		for key := range v.info(t).DeviceInfo.DeviceList {
			if resource, _, _ := strings.Cut(key, "-"); resource != r.resource() {
				t.Errorf("version %d has the key %s", i, key)
			}
		}
	}
}

func needsCodesInMap(t *testing.T, r *record) {
	var several, none bool
	for i, v := range r.ours() {
		for _, f := range r.faults(t, v) {
			codes := split(f.Codes)
			several, none = several || len(codes) > 1, none || len(codes) == 0
			if len(codes) == 0 && f.Level != "ManuallySeparateNPU" {
				t.Errorf("version %d has a fault with no code: %+v", i, f)
			}
			for _, code := range codes {
				if entry := f.ByCode[code]; entry.Time <= 0 || entry.Level == "" {
					t.Errorf("version %d has no time or no level for %s: %+v", i, code, f)
				}
			}
		}
	}
	if !several || !none {
		t.Errorf("an entry with several codes was seen: %v; one with none: %v", several, none)
	}
}

func needsSlowChanges(t *testing.T, r *record) {
	// One write may have been on its way when the storm began, and one may come at its very start.
	if writes := len(r.during(r.storm)); writes > int(r.storm.took/time.Second)+2 {
		t.Errorf("%d writes in %v", writes, r.storm.took)
	}
}

// needsNoHeartbeat holds that a write with nothing to tell looks so, or every node's would go through the whole cluster.
func needsNoHeartbeat(t *testing.T, r *record) {
	quiet := r.during(r.quiet)
	before, after := quiet[len(quiet)-2], quiet[len(quiet)-1]
	if a, b := before.info(t), after.info(t); !maps.Equal(a.DeviceInfo.DeviceList, b.DeviceInfo.DeviceList) ||
		a.SuperPodID != b.SuperPodID || a.ServerIndex != b.ServerIndex {
		t.Errorf("a heartbeat changed %+v to %+v", a, b)
	}
	for _, key := range []string{"ManuallySeparateNPU", "UpgradeFaultReason"} {
		if before.Data[key] != after.Data[key] {
			t.Errorf("a heartbeat changed %s", key)
		}
	}
}

func needsPingMesh(t *testing.T, r *record) {
	numbers, serverType := []string{"superPodID", "serverIndex"}, "A3"
	if r.is(a5) {
		numbers, serverType = append(numbers, "rackID"), "npu"
	}
	for _, m := range r.moments {
		if chips := len(baseDevices(t, m.node)); chips < 1 || chips > 128 || m.node.Annotations["serverType"] != serverType {
			t.Errorf("with %s the Node has %d chips, and the type %q", m.name, chips, m.node.Annotations["serverType"])
		}
		for _, key := range numbers {
			if n, err := strconv.Atoi(m.node.Annotations[key]); err != nil || n < 0 {
				t.Errorf("with %s the Node's %s is %q", m.name, key, m.node.Annotations[key])
			}
		}
	}
}

func needsJobsChips(t *testing.T, r *record) {
	needsRealChips(t, r)
	if r.is(a310) { // its jobs have no ranks
		return
	}
	for _, j := range r.jobs {
		var ranked []string
		for _, d := range rankOf(t, r, j).Devices {
			ranked = append(ranked, r.kind+"-"+d.ID)
		}
		if !sameSet(ranked, j.chips) {
			t.Errorf("%s has %v, and ranks for %v", j.pod.Name, j.chips, ranked)
		}
	}
}

// countsForItself holds that the fault list and the pods are enough to tell a chip's occurrences apart, and to find their job.
func countsForItself(t *testing.T, r *record) {
	times := map[int64]bool{}
	for _, v := range r.during(r.storm) {
		for _, f := range r.faults(t, v) {
			if slices.ContainsFunc(r.jobs, func(j job) bool { return slices.Contains(split(j.pod.Annotations[realKey]), f.Chip) }) {
				times[f.ByCode[harmless.String()].Time] = true
			}
		}
	}
	if len(times) < 2 || times[0] {
		t.Errorf("a job's chip failed again and again, and the times of that are %v", times)
	}
}
