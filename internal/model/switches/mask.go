package switches

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/excuse"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Grace is how long after a reset's end the ports of its chips may take to come up.
const Grace = 30 * time.Second

const (
	// cards is how many an A3 node has, each with two chips.
	cards = 8
	// maxMasks is enough for a reset of each card within one grace.
	maxMasks = cards
)

// masks are the resets that explain faults, oldest first. Each method leaves its receiver as it is.
type masks []*pb.SwitchMask

// leadsTo reports whether a fault is on a port towards one of the mask's chips.
func leadsTo(m *pb.SwitchMask, f *pb.SwitchFault) bool {
	return CodeOf(f).Peer == PeerNPU && (slices.Contains(m.GetChips(), f.GetPeerId()) || slices.Contains(m.GetCards(), f.GetPeerId()))
}

// narrowed forgets the cards once a fault names an NPU by a number that no card has. The driver does not say whether it counts
// chips or cards. To count a reset's own ports would end the jobs of every other chip, while a mask too wide only delays a verdict.
func (ms masks) narrowed(active []*pb.SwitchFault) masks {
	if !slices.ContainsFunc(active, func(f *pb.SwitchFault) bool { return CodeOf(f).Peer == PeerNPU && f.GetPeerId() >= cards }) {
		return ms
	}
	return pick.Each(ms, func(m *pb.SwitchMask) *pb.SwitchMask {
		return &pb.SwitchMask{ResetId: m.GetResetId(), Chips: m.GetChips(), From: m.GetFrom(), Until: m.GetUntil(), Stood: m.GetStood()}
	})
}

// hiding returns the newest mask that explains the fault, or nil. It goes by the fault's
// stamp, as one that began before a reset may be journalled after its start.
func (ms masks) hiding(f *pb.SwitchFault) *pb.SwitchMask {
	at := stamp.From(f.GetStamp())
	for _, m := range slices.Backward(ms) {
		from, until := stamp.From(m.GetFrom()), stamp.From(m.GetUntil())
		if leadsTo(m, f) && at.Boot == from.Boot && from.Uptime <= at.Uptime && at.Until(until) > 0 && !has(m.GetStood(), f) {
			return m
		}
	}
	return nil
}

// started adds the mask of a reset that begins while those faults are active.
func (ms masks) started(id string, group []*pb.Chip, at stamp.Stamp, active []*pb.SwitchFault) (next masks) {
	m := &pb.SwitchMask{ResetId: id, From: at.Proto(), Until: at.Add(excuse.LongestReset).Proto()}
	m.Chips = pick.Each(group, (*pb.Chip).GetId)
	m.Cards = pick.All(pick.Distinct(pick.Each(group, func(c *pb.Chip) uint32 { return uint32(c.GetCardId()) })), func(id uint32) bool { return id < cards })
	for _, f := range pick.All(active, func(f *pb.SwitchFault) bool { return leadsTo(m, f) }) {
		switch began := f.GetStamp(); {
		case ms.hiding(f) == nil || began.GetBootId() != at.Boot:
			bare := proto.CloneOf(f)
			bare.Stamp, bare.RaisedMs = nil, 0
			m.Stood = append(m.Stood, bare)
		case began.GetBootNanos() < m.From.GetBootNanos(): // a second try takes over what the first still explains
			m.From = began
		}
	}
	for _, old := range ms[max(len(ms)+1-maxMasks, 0):] {
		next = append(next, endingBy(old, at.Add(Grace))) // resets come one at a time, so its end was lost if it is open
	}
	return append(next, m)
}

// finished lets a reset's grace begin. One that was called off has taken no port down.
func (ms masks) finished(end *pb.ResetFinished, at stamp.Stamp) (next masks) {
	for _, m := range ms {
		if m.GetResetId() != end.GetInfo().GetId() {
			next = append(next, m)
		} else if end.GetResult().GetOutcome() != pb.Outcome_OUTCOME_ABORTED {
			next = append(next, endingBy(m, at.Add(Grace)))
		}
	}
	return next
}

func endingBy(m *pb.SwitchMask, latest stamp.Stamp) *pb.SwitchMask {
	if latest.Until(stamp.From(m.GetUntil())) > 0 {
		m = proto.CloneOf(m)
		m.Until = latest.Proto()
	}
	return m
}

// after drops the masks whose time was up when the faults were listed. Time alone ends none: the
// ports may have come up unseen, while the detector was down or by an event that was lost.
func (ms masks) after(listed stamp.Stamp) masks {
	return pick.All(ms, func(m *pb.SwitchMask) bool { return listed.Until(stamp.From(m.GetUntil())) > 0 })
}
