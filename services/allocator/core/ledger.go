// Package core keeps the allocator's books: which chip may be given out, who holds
// which, and which are fenced. It does no I/O and reads no clock.
//
// kubelet counts devices, and each is named for a unit of a chip. Where kubelet chooses, it is that
// unit. Where Volcano does, it is only a place holder, paired with the chip that Volcano chose.
package core

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

type (
	// Pod is what matters of a pod that has not ended.
	Pod     = pb.AllocatorMemory_Pod
	grant   = pb.AllocatorMemory_Grant
	holding = pb.AllocatorMemory_Holding
)

// Config says what surrounds the allocator.
type Config struct {
	Volcano bool // Volcano chooses the chips
	API     bool // there is an API server, reachable or not
	Shadow  bool // another plugin gives the chips out
	Splits  bool // the allocator makes and destroys vNPUs
}

// Ledger is the books. It is not safe for concurrent use.
type Ledger struct {
	cfg    Config
	mem    *pb.AllocatorMemory
	fences []*pb.Fence
	usage  *pb.Usage // as last told

	health    *pb.Health
	units     [][]unit.Unit // of each chip of the verdict
	doubts    []*pb.Doubt
	drains    []*pb.Drain
	reviewed  stamp.Stamp // when the holds were last looked at
	resetting []uint32    // the chips that it has out of service; they stay fenced if the saved fences are lost
	condemned []string    // the UIDs of the pods that are being evicted, which the watch does not show yet
	served    []string    // the UIDs of the last pods whose turn has come, as the watch may lag
	unmarked  []*Pod      // those that have had their turn, and no longer say so

	surveys map[uint32]*survey // by chip

	kubeletAsked bool
	kubeletErr   string
	unread       *unreadListing
	apiAsked     bool
	apiLive      bool // the pods are being watched
}

// New opens the books at the saved state, which is nil on a first start.
func New(cfg Config, saved *pb.AllocatorState) *Ledger {
	saved = proto.CloneOf(saved)
	l := &Ledger{cfg: cfg, mem: saved.GetMemory(), fences: saved.GetFences(), usage: saved.GetUsage(), doubts: saved.GetDoubts()}
	if l.mem == nil {
		l.mem = &pb.AllocatorMemory{}
	}
	if !cfg.API {
		l.mem.Pods, l.mem.PodsKnown = nil, false
	}
	if !cfg.Splits {
		l.mem.Splits = nil // others may make vNPUs of the same ids from now on
	}
	if l.usage == nil {
		l.usage = &pb.Usage{Unknown: words.Save("kubelet has not been asked yet")}
	}
	return l
}

// State returns a copy of all that must be saved.
func (l *Ledger) State() *pb.AllocatorState {
	return proto.CloneOf(&pb.AllocatorState{Usage: l.usage, Fences: l.fences, Memory: l.mem, Doubts: l.doubts, Roomy: l.roomy(), VnpuProblems: l.vnpuProblems()})
}

// SetHealth takes the upgrader's verdict. While it has none, its last one stands.
func (l *Ledger) SetHealth(h *pb.Health) {
	if h != l.health && h.GetInventory().GetResource() != "" {
		l.health = h
		l.units = pick.Each(h.GetChips(), func(c *pb.ChipHealth) []unit.Unit { return unit.Of(h.GetInventory(), c.GetChip()) })
		l.labelOldClaims()
		if u := l.unread; u != nil { // nothing can have been granted since
			l.ListedAs(u.asked, u.all)
		}
		l.learnNames()
		l.resolve()
	}
}

// Health returns the last verdict that there was, or nil.
func (l *Ledger) Health() *pb.Health { return l.health }

// SetDoubts takes the chips whose verdict is not confirmed.
func (l *Ledger) SetDoubts(doubts []*pb.Doubt) { l.doubts = doubts }

// Inventory returns the hardware, or nil before the first verdict.
func (l *Ledger) Inventory() *pb.Inventory { return l.health.GetInventory() }

// Informed reports whether each source of usage has answered or failed, or is remembered.
func (l *Ledger) Informed() bool {
	return l.kubeletAsked && (!l.cfg.API || l.apiAsked || l.mem.GetPodsKnown())
}

func (l *Ledger) chip(id uint32) *pb.ChipHealth { return npu.FindChip(l.health, id) }

func (l *Ledger) name(id uint32) string {
	return cmp.Or(l.chip(id).GetChip().GetName(), npu.Name(l.Inventory(), npu.ChipID(id)))
}

// remember appends an id to a list of the most recent ones.
func remember(ids []string, id string) []string {
	const kept = 64
	if slices.Contains(ids, id) {
		return ids
	}
	return append(ids[max(len(ids)+1-kept, 0):], id)
}
