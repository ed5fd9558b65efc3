package replay

import (
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

// hindsight passes a journal's facts on to a visitor, in such a form that a core refuses the commands that came too late.
type hindsight struct {
	core.Hindsight
	visit func(*pb.Fact, float64) error
}

func (h *hindsight) take(f *pb.Fact, done float64) error { return h.pass(h.Take(f), done) }

// end takes the outcome of the reading.
func (h *hindsight) end(err error) error {
	if err != nil {
		return err
	}
	return h.pass(h.End(), 1)
}

func (h *hindsight) pass(facts []*pb.Fact, done float64) error {
	for _, f := range facts {
		if err := h.visit(f, done); err != nil {
			return err
		}
	}
	return nil
}
