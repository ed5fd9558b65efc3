//go:build browser

package browser

import (
	"time"

	"github.com/chromedp/chromedp"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/switches"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func deadPort(since time.Time) *pb.SwitchHealth {
	f := &pb.SwitchFault{
		EventType: switches.EventPortDown, SubType: switches.SubPortDown, PeerKind: switches.PeerNPU, PeerId: 3, SwitchChip: 2, Port: 9,
		Stamp: stamp.Stamp{Wall: since}.Proto(),
	}
	const level = pb.SwitchLevel_SWITCH_LEVEL_SEPARATE
	return &pb.SwitchHealth{Level: level, Since: f.GetStamp(), Faults: []*pb.JudgedSwitchFault{{Fault: f, Level: level, Listed: true}}}
}

func fleetLeadsToTheSwitches(b *tab) {
	const line = worker2 + `.line[data-key="switches"]`
	b.visit("#q=switches")
	b.awaitMembers("worker-4,worker-2") // the first is silent, so its own are unknown
	b.awaitText(worker2+".concerns", "switches unhealthy")
	b.awaitText(line, "The switches are at Separate")
	b.do(chromedp.Click(line))
	b.awaitText("#notices", "Volcano places no job on this node")
	b.awaitText("#switches", "[0x08520003,na,npu,na] Separate switch chip 2 port 9, towards NPU 3: the port is down")
	b.screenshot("switches")
	b.goBack()
	b.awaitMembers("worker-4,worker-2")
	b.goBack()
	b.awaitMembers(allMembers)
}
