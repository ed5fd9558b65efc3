package upgrader

import (
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/outage"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// outages tells the record which chips are out, and that somebody is still watching them.
type outages struct {
	shell.Outages
	restarted bool
	toldAt    stamp.Stamp
}

func (o *outages) tell(step *shell.Step, chips *pb.Outages) {
	if o.restarted { // a list of no chips says that nothing is known of the time since the last
		o.restarted = false
		o.Tell(step, &pb.Outages{})
	}
	if chips == nil {
		return
	}
	now := step.Now()
	if now.Stepped(o.toldAt) || now.Sub(o.toldAt) >= outage.Every {
		o.Repeat()
	}
	if o.Tell(step, chips) {
		o.toldAt = now
	}
	step.WakeAt(now.Add(outage.Every - now.Sub(o.toldAt)))
}
