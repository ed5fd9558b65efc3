package core_test

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/switches"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func (p *player) actOnSwitches(verb string, args []string) {
	switch verb {
	case "a3":
		p.product = pb.Product_PRODUCT_A3
		p.wipe()
	case "their-switches":
		p.actOnServer("incumbent", nil)
		p.change(func(c *corev1.ConfigMap) {
			c.Data[deviceinfo.KeySwitchInfo] = fmt.Sprintf(`{"FaultLevel":"Theirs","UpdateTime":%d,"NodeStatus":%q}`, p.now.Wall.Unix(), args[0])
		})
	default:
		p.switches = &pb.SwitchHealth{}
		for _, level := range switches.Levels() {
			if slices.Contains(args, switches.FaultLevel(level)) {
				down := &pb.SwitchFault{EventType: switches.EventPortDown, SubType: switches.SubPortDown, PeerKind: switches.PeerNPU, PeerId: 3, SwitchChip: 2, Port: 9}
				p.switches.Level, p.switches.Faults = level, []*pb.JudgedSwitchFault{{Fault: down, Level: level, Listed: true}}
			}
		}
		if slices.Contains(args, "unknown") {
			p.switches.Unknown = "the library does not load"
		}
		if slices.Contains(args, "broken") {
			p.switches.Problems = []*pb.Problem{{File: "SwitchFaultCode.json", Line: 2, Column: 3, Message: "not valid JSON"}}
		}
		p.record(&pb.Fact{}) // so that the upgrader saves
	}
}

func switchesOf(object *corev1.ConfigMap) string {
	if object.Data[deviceinfo.KeySwitchInfo] == "" {
		return ""
	}
	info := must(deviceinfo.Object{Data: object.Data}.SwitchInfo())
	return some("switches", slices.DeleteFunc([]string{cmp.Or(info.NodeStatus, "unknown"), info.FaultLevel}, func(s string) bool { return s == "" }))
}
