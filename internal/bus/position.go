package bus

import (
	"slices"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Advance moves p past the entry, and reports whether it holds a fact that p has not
// passed before. The server drops a repeat only within two minutes; this does so for ever.
func Advance(p *pb.Position, e *pb.JournalEntry) (fresh bool) {
	p.Sequence = e.GetSequence()
	f := e.GetFact()
	if f.GetSerial() == 0 {
		return f != nil
	}
	i := slices.IndexFunc(p.Seen, func(s *pb.Position_Seen) bool { return s.GetSource() == f.GetSource() })
	if i < 0 {
		i = len(p.Seen)
		p.Seen = append(p.Seen, &pb.Position_Seen{Source: f.GetSource()})
	}
	seen := p.Seen[i]
	if seen.GetEpoch() == f.GetEpoch() && seen.GetSerial() >= f.GetSerial() {
		return false
	}
	seen.Epoch, seen.Serial = f.GetEpoch(), f.GetSerial()
	return true
}

// Apply moves p to where the jump leads.
func (j Jump) Apply(p *pb.Position) { p.StoreId, p.Sequence = j.StoreID, j.Sequence }
