package shell

import (
	"google.golang.org/protobuf/proto"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Outages publishes what a service keeps out, whenever that changes.
type Outages struct {
	told *pb.Outages // nil if the next is to be published whatever it is
}

// ResumeOutages takes what the saved state keeps out. A service that never keeps anything out never says so.
func (sh *Shell) ResumeOutages(saved *pb.Outages) Outages {
	if sh.Damaged || len(saved.GetChips()) > 0 { // the record forgets them at a reboot
		return Outages{}
	}
	return Outages{saved}
}

// Repeat has the next published even if it is the same.
func (o *Outages) Repeat() { o.told = nil }

// Tell reports whether it has published them.
func (o *Outages) Tell(step *Step, now *pb.Outages) bool {
	if now == nil || proto.Equal(now, o.told) {
		return false
	}
	o.told = now
	step.Publish(&pb.Fact{Body: &pb.Fact_Outages{Outages: now}})
	return true
}
