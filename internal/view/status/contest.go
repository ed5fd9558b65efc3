package status

import (
	"github.com/npuguard/npuguard/internal/model/contest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func (n *Node) noteContests(contests []*pb.Contest) {
	for _, c := range contests {
		if chip := n.Chip(chipID(c.GetChip())); chip != nil {
			chip.ContestedBy = contest.Names(n.Lang, c)
		}
	}
}
