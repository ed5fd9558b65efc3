package readers

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
)

const switchKey = "SwitchInfoCfg"

// switchInfo is that key, as ClusterD and Volcano decode it.
type switchInfo struct {
	FaultCode            []string
	FaultLevel           string
	UpdateTime           int64
	NodeStatus           string
	FaultTimeAndLevelMap map[string]timeLevel
}

// switchItem is what each string of FaultCode holds.
type switchItem struct {
	EventType, Severity, Assertion uint32
	AssembledFaultCode             string
	PeerPortDevice, PeerPortID     uint32
	SwitchChipID, SwitchPortID     uint32
	AlarmRaisedTime                int64
}

// switchFault is one that the story raises. Each is worse than the one before, in our example table and in Huawei's.
type switchFault struct {
	code          string
	chip, port    uint16
	level, status string
}

const wholeChip = 0xFFFF

func switchFaults() []switchFault {
	return []switchFault{
		{"[0x08520003,na,L2,na]", 1, 24, "NotHandle", "Healthy"},
		{"[0x00f10509,132332,npu,na]", 2, 14, "SubHealthFault", "SubHealthy"},
		{"[0x08520003,na,npu,na]", 3, 15, "Separate", "UnHealthy"},
		{"[0x00f103b0,155907,na,na]", 4, wholeChip, "Separate", "UnHealthy"},
	}
}

func (f switchFault) key() string { return fmt.Sprintf("%s_%d_%d", f.code, f.chip, f.port) }

func (f switchFault) place() simulator.SwitchPlace {
	if f.port == wholeChip {
		return simulator.SwitchPlace{Chip: f.chip}
	}
	return simulator.SwitchPlace{Chip: f.chip, Ports: []uint16{f.port}, PeerID: f.port}
}

// failSwitches raises those faults one by one beside one that no table lists, and clears them. It notes a version for each step.
func (s *story) failSwitches() {
	if !s.is(a3) {
		return
	}
	step := func(items int) {
		s.switchSteps = append(s.switchSteps, s.awaitVersion(fmt.Sprint(items, " switch faults"), func(v version) bool {
			info := decode[switchInfo](s.t, v.Data[switchKey])
			return len(info.FaultCode) == items && info.NodeStatus != "" && (items > 0 || info.FaultLevel == "")
		}))
	}
	step(0)
	all := append([]switchFault{{code: "[0x00aa0001,7,cpu,na]", port: 16}}, switchFaults()...)
	for i, f := range all {
		if s.must(s.n.Chips.RaiseSwitch(f.code, f.place())); i > 0 {
			step(i)
		}
	}
	for _, f := range all {
		s.must(s.n.Chips.ClearSwitch(f.code, f.place()))
	}
	step(0)
}

func needsParsableSwitches(t *testing.T, r *record) {
	inOrder := func(fields ...string) *regexp.Regexp {
		return regexp.MustCompile(`^\{"` + strings.Join(fields, `":.*,"`) + `":.*\}$`) // on one line
	}
	whole := inOrder("FaultCode", "FaultLevel", "UpdateTime", "NodeStatus", "FaultTimeAndLevelMap")
	each := inOrder("EventType", "AssembledFaultCode", "PeerPortDevice", "PeerPortId", "SwitchChipId", "SwitchPortId", "Severity", "Assertion", "AlarmRaisedTime")
	for i, v := range r.versions {
		text, present := v.Data[switchKey]
		if present != r.is(a3, a5) || present && !whole.MatchString(text) {
			t.Fatalf("version %d has %q", i, text)
		}
		if !present {
			continue
		}
		for _, item := range decode[switchInfo](t, text).FaultCode {
			if decode[switchItem](t, item); !each.MatchString(item) {
				t.Errorf("version %d has the item %s", i, item)
			}
		}
	}
}

// needsSwitchMap is for the correlation of switch faults with those of chips, which takes the harmless ones too.
func needsSwitchMap(t *testing.T, r *record) {
	for i := range switchFaults() {
		info, active := decode[switchInfo](t, r.versions[r.switchSteps[i+1]].Data[switchKey]), switchFaults()[:i+1]
		want := map[string]timeLevel{}
		for _, text := range info.FaultCode {
			item := decode[switchItem](t, text)
			key := fmt.Sprintf("%s_%d_%d", item.AssembledFaultCode, item.SwitchChipID, item.SwitchPortID)
			f := slices.IndexFunc(active, func(f switchFault) bool { return f.key() == key })
			// The item's time is in milliseconds, and the other in seconds.
			if age := info.UpdateTime - item.AlarmRaisedTime/1000; f < 0 || item.Assertion != 1 || age < 0 || age > 3600 ||
				!strings.HasPrefix(key, fmt.Sprintf("[0x%08x,", item.EventType)) {
				t.Fatalf("at %d, with %v active, there is the item %s", info.UpdateTime, active, text)
			}
			want[key] = timeLevel{item.AlarmRaisedTime, active[f].level}
		}
		if len(want) != len(active) || !maps.Equal(info.FaultTimeAndLevelMap, want) {
			t.Errorf("with %v active, the map is %v", active, info.FaultTimeAndLevelMap)
		}
	}
}

func needsNodeStatus(t *testing.T, r *record) {
	sound := regexp.MustCompile(`^\{"FaultCode":\[\],"FaultLevel":"","UpdateTime":[1-9]\d{9},"NodeStatus":"Healthy","FaultTimeAndLevelMap":\{\}\}$`)
	for _, step := range []int{r.switchSteps[0], r.switchSteps[len(r.switchSteps)-1]} {
		if text := r.versions[step].Data[switchKey]; !sound.MatchString(text) {
			t.Errorf("with no fault it reads %s", text)
		}
	}
	for i, f := range switchFaults() {
		v := r.versions[r.switchSteps[i+1]]
		if info := decode[switchInfo](t, v.Data[switchKey]); info.FaultLevel != f.level || info.NodeStatus != f.status {
			t.Errorf("with %s the node is %s, at %s", f.code, info.NodeStatus, info.FaultLevel)
		}
		if unhealthy := r.list(t, v, "-Unhealthy"); len(unhealthy) > 0 {
			t.Errorf("%s is no fault of %v", f.code, unhealthy)
		}
	}
}

// needsSoundNodeInAReset holds that the ports which a reset takes down move no other chip's job.
func needsSoundNodeInAReset(t *testing.T, r *record) {
	for i, v := range r.versions[:r.switchSteps[0]+1] {
		if status := decode[switchInfo](t, v.Data[switchKey]).NodeStatus; status != "" && status != "Healthy" {
			t.Errorf("version %d has %s", i, v.Data[switchKey])
		}
	}
}
