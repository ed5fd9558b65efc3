package detector

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/model/contest"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// occupancy is who was given which chip, as the peers last said. The service's lock guards it.
type occupancy struct {
	usage       *pb.Usage
	noAllocator bool // the last report of one that has been removed stays for ever
}

func (o *occupancy) take(p *pb.Snapshot) {
	if a := p.GetAllocator(); a != nil {
		o.usage = a.GetUsage()
	} else {
		o.noAllocator = p.GetResetter().GetNoAllocator()
	}
}

// noteTenants looks for several containers on one chip, among the processes that a sample has listed anyway.
func (s *service) noteTenants(chip npu.ChipID, pids []driver.PID) {
	containers, known := s.cfg.Driver.Containers(pids)
	s.track(func(t *core.Tracker) {
		usage := s.occupancy.usage
		if s.occupancy.noAllocator || usage.GetUnknown() != "" {
			usage = nil
		}
		t.Occupied(chip, containers, known, usage)
	})
}

func (s *service) logContests(now []*pb.Contest, name func(chip uint32) string) {
	before := s.saved.GetContests()
	for _, c := range now {
		if !slices.ContainsFunc(before, func(old *pb.Contest) bool { return proto.Equal(old, c) }) {
			s.sh.Log.Warn("several containers hold one chip", "chip", name(c.GetChip()), "holders", strings.Join(contest.Names(words.Lang{}, c), " and "))
		}
	}
	for _, old := range before {
		if !slices.ContainsFunc(now, func(c *pb.Contest) bool { return c.GetChip() == old.GetChip() }) {
			s.sh.Log.Info("a chip is no longer seen to be held twice", "chip", name(old.GetChip()))
		}
	}
}
