package core

import (
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxNamings bounds the custom names that are remembered.
const maxNamings = 8

// Names is the custom names that the node's chips have had, newest first. A pod keeps those that it was started under.
type Names []*pb.AllocatorMemory_Naming

// Resources lists all that count chips. The products' own are always among them, so usage needs no inventory.
func (names Names) Resources() []string {
	return pick.Distinct(append(product.Resources(), pick.Each(names, (*pb.AllocatorMemory_Naming).GetResource)...))
}

// Numbers reads the number in a chip's name. If the name is of no known form, and no
// dash says where its number begins, it gives each number that the name could end in.
func (names Names) Numbers(name string) (numbers []uint32) {
	for _, n := range names {
		if id, ok := npu.ParseCustomName(n.GetPrefix(), name); ok {
			return []uint32{uint32(id)}
		}
	}
	if _, id, ok := npu.ParseChipName(name); ok {
		return []uint32{uint32(id)}
	}
	for digits := 1; digits <= min(len(name)-1, len("255")) && !strings.Contains(name, "-"); digits++ {
		if id, ok := npu.ParseChipNumber(name[len(name)-digits:]); ok {
			numbers = append(numbers, uint32(id))
		}
	}
	return pick.Distinct(numbers)
}

// Names returns a list that is never changed.
func (l *Ledger) Names() Names { return l.mem.GetNamings() }

// learnNames notes the inventory's custom names. What was learnt of pods without them may lack holders, and must be asked again.
func (l *Ledger) learnNames() {
	now := &pb.AllocatorMemory_Naming{Resource: l.Inventory().GetResource(), Prefix: l.Inventory().GetCustomPrefix()}
	same := func(n *pb.AllocatorMemory_Naming) bool {
		return n.GetResource() == now.GetResource() && n.GetPrefix() == now.GetPrefix()
	}
	at := slices.IndexFunc(l.mem.Namings, same)
	if now.GetPrefix() == "" || at == 0 {
		return
	}
	if at < 0 {
		l.kubeletAsked, l.apiAsked, l.apiLive, l.mem.PodsKnown = false, false, false, false
	}
	others := slices.DeleteFunc(slices.Clone(l.mem.Namings), same)
	l.mem.Namings = slices.Insert(others[:min(len(others), maxNamings-1)], 0, now)
}
