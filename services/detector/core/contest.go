package core

import (
	"github.com/npuguard/npuguard/internal/model/contest"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Occupied takes the containers that a sample found on a chip, and the pods' chips as of then.
// They are joined only now, as a later pod would seem to share its chip with a container that has gone.
func (t *Tracker) Occupied(id npu.ChipID, containers []*pb.Claimant, known bool, usage *pb.Usage) {
	if c := t.chip(id); c != nil {
		c.pods = contest.Running(uint32(id), containers, known, usage)
		c.contest = contest.Find(t.inventory.GetOffering(), pick.First(t.inventory.GetChips(), func(c *pb.Chip) bool { return c.GetId() == uint32(id) }), containers, usage)
	}
}

// contests leaves out the chips that are not sampled, as nothing would end theirs.
func (t *Tracker) contests() (all []*pb.Contest) {
	for _, c := range t.chips {
		if c.contest != nil && t.hangSettings.Enabled && c.listed && c.blind == "" && !t.away(c) {
			all = append(all, c.contest)
		}
	}
	return all
}
