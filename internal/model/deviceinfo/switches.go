package deviceinfo

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/model/switches"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// SwitchInfo is the value of SwitchInfoCfg.
type SwitchInfo struct {
	FaultCode            []string // each is a [SwitchFault] in JSON
	FaultLevel           string
	UpdateTime           int64  // Unix seconds
	NodeStatus           string // empty if it is not known
	FaultTimeAndLevelMap map[string]CodeState
}

// SwitchFault is one active fault, in the driver's numbers.
type SwitchFault struct {
	EventType          uint32
	AssembledFaultCode string
	PeerPortDevice     uint32
	PeerPortID         uint32 `json:"PeerPortId"`
	SwitchChipID       uint32 `json:"SwitchChipId"`
	SwitchPortID       uint32 `json:"SwitchPortId"`
	Severity           uint32
	Assertion          uint32
	AlarmRaisedTime    int64 // Unix milliseconds
}

// SwitchInfo reads SwitchInfoCfg as ClusterD does, which refuses it for one bad item. Without the key it gives the zero value.
func (o Object) SwitchInfo() (info SwitchInfo, err error) {
	if o.Data[KeySwitchInfo] == "" {
		return info, nil
	}
	err = json.Unmarshal([]byte(o.Data[KeySwitchInfo]), &info)
	for i := 0; err == nil && i < len(info.FaultCode); i++ {
		err = json.Unmarshal([]byte(info.FaultCode[i]), new(SwitchFault))
	}
	if err != nil {
		return SwitchInfo{}, fmt.Errorf("%s: %w", KeySwitchInfo, err)
	}
	return info, nil
}

// gravity orders statuses by what they do to jobs. Healthy and unknown both do nothing, and are -1.
func (i SwitchInfo) gravity() int {
	return slices.Index([]string{switches.SubHealthy, switches.PreSeparate, switches.UnHealthy}, i.NodeStatus)
}

// Switches is the verdict on a node's switches, and how far it may be believed.
type Switches struct {
	Verdict *pb.SwitchHealth // nil while there is none
	// Doubted says that nothing confirms it now, so it brings no good news. Lapsed says that this has lasted, so the old good news goes too.
	Doubted, Lapsed bool
	// Settled says that the switches have had the time to be read. Until then the verdict may be older than another writer's status.
	Settled bool
}

// Render gives SwitchInfoCfg for the version that follows previous. Its faults take a quarter of the room at most, worst first.
// With an updateTime that is not past previous's, it gives previous's own value unless more than the time differs.
func (s Switches) Render(previous Object, room int, updateTime int64) string {
	old, _ := previous.SwitchInfo() // one that readers refuse tells them nothing
	if updateTime <= previous.UpdateTime() {
		updateTime = old.UpdateTime
	}
	info := switchInfoOf(s.Verdict, room/4, updateTime)
	known := s.Verdict != nil && s.Verdict.GetUnknown() == "" && !s.Lapsed
	mayImprove := known && !s.Doubted && (s.Settled || old.UpdateTime == previous.Written())
	switch {
	case !mayImprove && old.gravity() > info.gravity():
		return previous.Data[KeySwitchInfo]
	case info.NodeStatus != switches.Healthy, known && (!s.Doubted || old.NodeStatus == switches.Healthy):
		return compact(info)
	case info.FaultLevel == "":
		return noSwitchFaults
	}
	info.NodeStatus = ""
	return compact(info)
}

func switchInfoOf(verdict *pb.SwitchHealth, room int, updateTime int64) SwitchInfo {
	// The driver's numbers, in which a hint is 0.
	const occurred = 1
	severities := map[pb.Severity]uint32{pb.Severity_SEVERITY_MINOR: 1, pb.Severity_SEVERITY_MAJOR: 2, pb.Severity_SEVERITY_CRITICAL: 3}
	info := SwitchInfo{[]string{}, switches.FaultLevel(verdict.GetLevel()), updateTime, switches.NodeStatus(verdict.GetLevel()), map[string]CodeState{}}
	for _, judged := range verdict.GetFaults() {
		if !judged.GetListed() {
			continue
		}
		f := judged.GetFault()
		code, severity := switches.CodeOf(f).String(), severities[f.GetSeverity()]
		item := compact(SwitchFault{f.GetEventType(), code, f.GetPeerKind(), f.GetPeerId(), f.GetSwitchChip(), f.GetPort(), severity, occurred, f.GetRaisedMs()})
		key, state := fmt.Sprintf("%s_%d_%d", code, f.GetSwitchChip(), f.GetPort()), CodeState{f.GetRaisedMs(), switches.FaultLevel(judged.GetLevel())}
		if room -= len(compact(item)) + len(key) + len(compact(state)) + len(`,"":,`); room < 0 {
			break
		}
		info.FaultCode = append(info.FaultCode, item)
		if _, worse := info.FaultTimeAndLevelMap[key]; !worse {
			info.FaultTimeAndLevelMap[key] = state
		}
	}
	return info
}
