// Package contest finds the chips that several containers hold. That is only told: it changes no chip's health.
package contest

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// maxClaimants is how many are named. A ninth would change nothing for the reader.
	maxClaimants = 8
	// shortID is as much of a container's id as crictl and docker show.
	shortID = 12
)

// Find joins the containers that have processes on a chip with the pods that were given it. It returns nil if all is well.
func Find(offering *pb.Offering, chip *pb.Chip, containers []*pb.Claimant, usage *pb.Usage) *pb.Contest {
	if unit.Shared(offering, chip, usage) {
		return nil
	}
	var claimants []*pb.Claimant
	others := pick.Each(containers, proto.CloneOf)
	for _, h := range usage.GetHolders() {
		for _, c := range others {
			if h.GetUid() != "" && c.GetPodUid() == h.GetUid() {
				c.Pod = h.GetPod()
			}
		}
	}
	for _, h := range usage.GetHolders() {
		if h.GetChip() != chip.GetId() || h.GetPod() == "" {
			continue
		}
		own := &pb.Claimant{Pod: h.GetPod(), PodUid: h.GetUid()}
		i := slices.IndexFunc(others, func(c *pb.Claimant) bool { return c.GetPod() == h.GetPod() })
		if i < 0 {
			i = slices.IndexFunc(others, func(c *pb.Claimant) bool { return mayBelong(c, h) })
		}
		if i >= 0 {
			own = others[i]
			own.Pod, others = h.GetPod(), slices.Delete(others, i, i+1)
		}
		claimants = append(claimants, own)
	}
	if claimants = append(claimants, others...); len(claimants) < 2 {
		return nil
	}
	return &pb.Contest{Chip: chip.GetId(), Claimants: claimants[:min(len(claimants), maxClaimants)]}
}

// Running names the pods whose processes are on a chip. If their containers are not known, it is those that were given the chip.
func Running(chip uint32, containers []*pb.Claimant, known bool, usage *pb.Usage) []string {
	running := pick.All(usage.GetHolders(), func(h *pb.Holder) bool {
		given := h.GetChip() == chip
		return h.GetPod() != "" && (given && !known || slices.ContainsFunc(containers, func(c *pb.Claimant) bool {
			return h.GetUid() != "" && c.GetPodUid() == h.GetUid() || given && mayBelong(c, h)
		}))
	})
	pods := pick.Distinct(pick.Each(running, (*pb.Holder).GetPod))
	return pods[:min(len(pods), maxClaimants)]
}

// mayBelong gives a pod's container the benefit of the doubt where the UIDs cannot be compared:
// with no API server, and for a static pod, whose cgroup has a hash in place of one.
func mayBelong(c *pb.Claimant, h *pb.Holder) bool {
	return c.GetPod() == "" && c.GetPodUid() != "" && (h.GetUid() == "" || !strings.Contains(c.GetPodUid(), "-"))
}

// Names says who holds the chip, each so that a person can find it.
func Names(l words.Lang, c *pb.Contest) []string {
	return pick.Each(c.GetClaimants(), func(who *pb.Claimant) string {
		container := l.F("container %s", fmt.Sprintf("%.*s", shortID, who.GetContainer()))
		switch {
		case who.GetContainer() == "":
			return who.GetPod()
		case who.GetPod() != "":
			return l.F("%s (%s, pid %d)", who.GetPod(), container, who.GetPid())
		case who.GetPodUid() != "":
			return l.F("%s (pod UID %s, pid %d)", container, who.GetPodUid(), who.GetPid())
		}
		return l.F("%s (in no pod, pid %d)", container, who.GetPid())
	})
}
