package core

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxNamings bounds the custom names that are remembered.
const maxNamings = 8

// Names is the custom names that the node's chips have had, newest first. A pod keeps those that it was started under.
type Names []*pb.AllocatorMemory_Naming

// Resources lists all that count chips or their shares. The products' own are always among them, so usage needs no inventory.
func (names Names) Resources() []string {
	return pick.Distinct(append(product.Resources(), pick.Each(names, (*pb.AllocatorMemory_Naming).GetResource)...))
}

// Units reads the name of a chip, a vNPU or a share. If the name is of no known form, and no
// dash says where its number begins, it gives each chip that the name could end in.
func (names Names) Units(name string) (numbers []unit.ID) {
	for _, n := range names {
		if id, ok := npu.ParseCustomName(n.GetPrefix(), name); ok {
			return []unit.ID{unit.ID(id)}
		}
	}
	if id, ok := unit.ParsePart(name, pick.Each(names, (*pb.AllocatorMemory_Naming).GetPrefix)...); ok {
		return []unit.ID{id}
	}
	if _, id, ok := npu.ParseChipName(name); ok {
		return []unit.ID{unit.ID(id)}
	}
	// A custom prefix begins with a letter, and may have dashes within it.
	stem := strings.TrimRight(name, "0123456789")
	if strings.IndexFunc(stem, unicode.IsLetter) != 0 || strings.HasSuffix(stem, "-") {
		return nil
	}
	for digits := 1; digits <= min(len(name)-len(stem), len("255")); digits++ {
		if id, ok := npu.ParseChipNumber(name[len(name)-digits:]); ok {
			numbers = append(numbers, unit.ID(id))
		}
	}
	return pick.Distinct(numbers)
}

// Names returns a list that is never changed.
func (l *Ledger) Names() Names { return l.mem.GetNamings() }

// labelOldClaims gives the product's own names to the claims that were saved by a release which knew no others.
func (l *Ledger) labelOldClaims() {
	if !product.Renamed(l.Inventory()) {
		return
	}
	spec := product.Of(l.Inventory().GetProduct())
	own := func(device uint32) *pb.AllocatorMemory_Label {
		return &pb.AllocatorMemory_Label{Resource: spec.Resource(), Name: npu.ChipID(device).Name(spec.Prefix)}
	}
	for _, h := range l.mem.Holdings {
		h.Label = cmp.Or(h.GetLabel(), own(h.GetDevice()))
	}
	for _, g := range l.mem.Grants {
		g.Label = cmp.Or(g.GetLabel(), own(g.GetDevice()))
	}
}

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
