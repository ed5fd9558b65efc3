package topology

import (
	"path"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Several services save the inventory, so what is added to it is bounded. Sixteen chips have about 12 KiB of levels.
const (
	// MaxBytes bounds the levels of all chips together.
	MaxBytes = 32 << 10

	maxGaps, maxCause = 12, 200
)

// Describe gives an inventory the kind of node and its chips' levels. What cannot be read now
// is taken from the earlier inventory, which may be nil, and is not changed.
func Describe(inventory, earlier *pb.Inventory, f Fabric, h Host) {
	if f.Unread != "" {
		carryOver(inventory, earlier, f.Unread)
		return
	}
	k, t := f.kind(), &pb.Topology{}
	if k.shape == unknown {
		noteGap(t, &pb.Topology_Gap{Cause: words.Save("npuguard does not know this kind of node")}, inventory.GetChips()...)
	} else {
		t.Kind, inventory.TopologyFile, inventory.CardType = k.title, path.Join(DriverDir, k.file), k.cardType
	}
	inventory.Topology = t
	if earlier.GetTopologyFile() != inventory.GetTopologyFile() {
		earlier = nil
	}
	room, all := MaxBytes, layers(f, h)
	for _, chip := range inventory.GetChips() {
		id, old := npu.ChipID(chip.GetId()), settled(earlier, chip)
		var gaps []*pb.Topology_Gap
		var awaited bool
		for _, l := range all {
			found := l.find(id)
			if found.unread {
				awaited = h.Awaited
				found.addresses = pick.First(old.GetLevels(), func(o *pb.NetworkLevel) bool { return o.GetLevel() == l.level }).GetAddresses()
			}
			level := &pb.NetworkLevel{Level: l.level, Network: l.network, Instance: l.instance, Addresses: found.addresses}
			if size := proto.Size(level); len(found.addresses) > 0 && size <= room {
				chip.Levels, room = append(chip.Levels, level), room-size
				continue
			} else if len(found.addresses) > 0 {
				found = finding{lack: words.Save("the node's addresses take more than %d KiB", MaxBytes>>10)}
			}
			gaps = append(gaps, &pb.Topology_Gap{Level: new(l.level), Network: l.network, Cause: found.lack, Harmless: found.unasked})
		}
		leavesNode := slices.ContainsFunc(chip.GetLevels(), func(l *pb.NetworkLevel) bool { return l.GetLevel() > 0 })
		for _, gap := range gaps {
			gap.Harmless = gap.GetHarmless() && leavesNode
			noteGap(t, gap, chip)
		}
		e := f.Chips[id]
		chip.LevelsPending = old == nil && (awaited || all[0].level == 0 && len(e.Devices) == 0 && !e.Unsupported)
	}
}

// carryOver is [Describe] while the kind of node cannot be read.
func carryOver(inventory, earlier *pb.Inventory, cause string) {
	inventory.TopologyFile, inventory.CardType, inventory.Topology = earlier.GetTopologyFile(), earlier.GetCardType(), &pb.Topology{}
	if earlier.GetTopologyFile() != "" {
		inventory.Topology = proto.CloneOf(earlier.GetTopology())
	}
	for _, chip := range inventory.GetChips() {
		old := settled(earlier, chip)
		if chip.Levels, chip.LevelsPending = old.GetLevels(), old == nil; old == nil || earlier.GetTopologyFile() == "" {
			noteGap(inventory.GetTopology(), &pb.Topology_Gap{Cause: words.Save("the kind of node cannot be read: %s", cause)}, chip)
		}
	}
}

// settled finds the chip in an earlier inventory, if its levels were no longer awaited by then.
func settled(earlier *pb.Inventory, chip *pb.Chip) *pb.Chip {
	return pick.First(earlier.GetChips(), func(c *pb.Chip) bool {
		return c.GetId() == chip.GetId() && !c.GetLevelsPending() && earlier.GetTopology() != nil
	})
}

// noteGap lets chips that lack the same level for the same cause share a gap.
func noteGap(t *pb.Topology, gap *pb.Topology_Gap, chips ...*pb.Chip) {
	gap.Cause = words.Clip(gap.GetCause(), maxCause)
	if same := pick.First(t.GetGaps(), func(g *pb.Topology_Gap) bool {
		return g.GetLevel() == gap.GetLevel() && g.GetCause() == gap.GetCause() && g.GetHarmless() == gap.GetHarmless()
	}); same != nil {
		gap = same
	} else if len(t.GetGaps()) < maxGaps {
		t.Gaps = append(t.Gaps, gap)
	}
	gap.Chips = pick.Ascending(append(gap.Chips, pick.Each(chips, (*pb.Chip).GetId)...))
}

// Lack says what a gap is, such as "level 3 (ROCE) of chips 0-7: there is no NIC map".
func Lack(l words.Lang, gap *pb.Topology_Gap) string {
	chips, cause := l.Chips(pick.As[npu.ChipID](gap.GetChips())), l.Saved(gap.GetCause())
	if gap.Level == nil {
		return l.F("levels of %s: %s", chips, cause)
	}
	return l.F("level %d (%s) of %s: %s", gap.GetLevel(), gap.GetNetwork(), chips, cause)
}
