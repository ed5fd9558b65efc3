package deviceinfo_test

import (
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func portDown(chip, port uint32, level pb.SwitchLevel) *pb.JudgedSwitchFault {
	return &pb.JudgedSwitchFault{Level: level, Listed: true, Fault: &pb.SwitchFault{
		EventType: 0x08520003, SubType: 0xFFFFFFFF, PeerKind: 1, PeerId: 3, SwitchChip: chip, Port: port, Severity: pb.Severity_SEVERITY_MAJOR, RaisedMs: 1767225600000,
	}}
}

func TestSwitchInfoIsTheIncumbentsToTheByte(t *testing.T) {
	const separate, harmless = pb.SwitchLevel_SWITCH_LEVEL_SEPARATE, pb.SwitchLevel_SWITCH_LEVEL_NOT_HANDLE
	unlisted := &pb.JudgedSwitchFault{Level: harmless, Fault: &pb.SwitchFault{EventType: 1}}
	for want, verdict := range map[string]*pb.SwitchHealth{
		`{"FaultCode":["{\"EventType\":139591683,\"AssembledFaultCode\":\"[0x08520003,na,npu,na]\",\"PeerPortDevice\":1,\"PeerPortId\":3,\"SwitchChipId\":2,\"SwitchPortId\":9,` +
			`\"Severity\":2,\"Assertion\":1,\"AlarmRaisedTime\":1767225600000}"],"FaultLevel":"Separate","UpdateTime":1767225601,"NodeStatus":"UnHealthy",` +
			`"FaultTimeAndLevelMap":{"[0x08520003,na,npu,na]_2_9":{"fault_time":1767225600000,"fault_level":"Separate"}}}`: {
			Level: separate, Faults: []*pb.JudgedSwitchFault{portDown(2, 9, separate), unlisted},
		},
		`{"FaultCode":[],"FaultLevel":"","UpdateTime":1767225601,"NodeStatus":"Healthy","FaultTimeAndLevelMap":{}}`:          {},
		`{"FaultCode":[],"FaultLevel":"NotHandle","UpdateTime":1767225601,"NodeStatus":"Healthy","FaultTimeAndLevelMap":{}}`: {Level: harmless, Faults: []*pb.JudgedSwitchFault{unlisted}},
		`{"FaultCode":[],"FaultLevel":"NotHandle","UpdateTime":1767225601,"NodeStatus":"","FaultTimeAndLevelMap":{}}`:        {Level: harmless, Unknown: "no library"},
		`{"FaultCode":null,"FaultLevel":"","UpdateTime":0,"NodeStatus":"","FaultTimeAndLevelMap":null}`:                      {Unknown: "no library"},
	} {
		check(t, "SwitchInfoCfg", deviceinfo.Switches{Verdict: verdict}.Render(deviceinfo.Object{}, deviceinfo.MaxBytes, 1767225601), want)
	}
}

func TestAStormOfSwitchFaultsKeepsItsWorst(t *testing.T) {
	verdict := &pb.SwitchHealth{Level: pb.SwitchLevel_SWITCH_LEVEL_SEPARATE, Faults: []*pb.JudgedSwitchFault{portDown(6, 47, pb.SwitchLevel_SWITCH_LEVEL_SEPARATE)}}
	for i := range uint32(2000) {
		verdict.Faults = append(verdict.Faults, portDown(7+i/48, i%48, pb.SwitchLevel_SWITCH_LEVEL_NOT_HANDLE))
	}
	text := deviceinfo.Switches{Verdict: verdict}.Render(deviceinfo.Object{}, deviceinfo.MaxBytes, 1)
	info, err := deviceinfo.Object{Data: map[string]string{deviceinfo.KeySwitchInfo: text}}.SwitchInfo()
	if err != nil || len(text) > deviceinfo.MaxBytes/4+128 || len(info.FaultCode) < 128 || len(info.FaultTimeAndLevelMap) != len(info.FaultCode) ||
		info.NodeStatus != "UnHealthy" || !strings.Contains(text, "_6_47") {
		t.Errorf("%d bytes, %d faults, %q: %v", len(text), len(info.FaultCode), info.NodeStatus, err)
	}
}

func TestSwitchInfoThatClusterDRefusesIsNotKept(t *testing.T) {
	o := render(node(pb.Product_PRODUCT_A3, "Ascend910", 2), nil, 1)
	unknown := o.Data[deviceinfo.KeySwitchInfo]
	o.Data[deviceinfo.KeySwitchInfo] = `{"FaultCode":["[0x08520003,na,npu,na]"],"NodeStatus":"UnHealthy"}`
	check(t, "spoiled", o.Spoiled(), true)
	check(t, "what follows", deviceinfo.Switches{}.Render(o, deviceinfo.MaxBytes, 2), unknown)

	truth := deviceinfo.Object{Data: map[string]string{deviceinfo.KeySwitchInfo: `{"NodeStatus":"SubHealthy"}`}}
	check(t, "the old one understates", o.Understates(truth), true)
	check(t, "the new one understates", truth.Understates(truth), false)
}
