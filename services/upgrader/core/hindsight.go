package core

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Whether a command with a deadline came in time depends on when it was read, which the journal does not show.
// So the running service decides that, and says so in a checkpoint. Whoever reads the journal later goes by that checkpoint.

// maxUnjudged is how many facts may follow such a command before the upgrader is taken not to have read it in time.
const maxUnjudged = 2 * CheckpointEntries

func hasDeadline(f *pb.Fact) bool {
	c := f.GetCommand()
	return c.GetDeadline() != nil && fact.KindOfCommand(c).AppliedBy == role.Upgrader
}

// stateLost is the refusal of a command that still has its deadline when it is applied.
const stateLost = "the upgrader's state has been lost since the command was given"

// inTime returns the command without its deadline.
func inTime(f *pb.Fact) *pb.Fact {
	f = proto.CloneOf(f)
	f.GetCommand().Deadline = nil
	return f
}

// ApplyNow is [Upgrader.Apply] in the running service, whose state has that epoch.
func (u *Upgrader) ApplyNow(f *pb.Fact, now stamp.Stamp, epoch string) Effects {
	if !hasDeadline(f) {
		return u.Apply(f)
	}
	if c := f.GetCommand(); orders.Late(c, now, epoch) {
		u.factID = f.GetId()
		u.once(func() string { return orders.TooLate })
	} else if c.GetDeadline().GetEpoch() == epoch {
		f = inTime(f)
	}
	effects := u.Apply(f)
	effects.Checkpoint = true
	return effects
}

// Hindsight goes before [Upgrader.Apply] for a journal's past. It takes the deadline off each command that is
// known to have met it, and holds later facts back until that is known. The zero value is ready.
type Hindsight struct {
	held  []pending
	ready []*pb.Fact
}

type pending struct {
	fact     *pb.Fact
	unjudged bool
}

// Waiting reports whether a command waits for a checkpoint, which must then come with its state.
func (h *Hindsight) Waiting() bool { return len(h.held) > 0 }

// Take returns the facts that can be applied now. The slice is good until the next call.
func (h *Hindsight) Take(f *pb.Fact) []*pb.Fact {
	h.held = append(h.held, pending{f, hasDeadline(f)})
	for _, result := range f.GetCheckpoint().GetState().GetCommands() {
		h.judge(result)
	}
	n := 0
	for n < len(h.held) && (!h.held[n].unjudged || len(h.held)-n > maxUnjudged) {
		n++
	}
	return h.release(n)
}

// End returns the facts that are still held, when the journal has no more.
func (h *Hindsight) End() []*pb.Fact { return h.release(len(h.held)) }

func (h *Hindsight) judge(result *pb.CommandResult) {
	for i, p := range h.held {
		if !p.unjudged || p.fact.GetId() != result.GetId() {
			continue
		}
		if h.held[i].unjudged = false; result.GetRefusal() != orders.TooLate && result.GetRefusal() != stateLost {
			h.held[i].fact = inTime(p.fact)
		}
	}
}

func (h *Hindsight) release(n int) []*pb.Fact {
	h.ready = h.ready[:0]
	for _, p := range h.held[:n] {
		h.ready = append(h.ready, p.fact)
	}
	h.held = slices.Delete(h.held, 0, n)
	return h.ready
}
