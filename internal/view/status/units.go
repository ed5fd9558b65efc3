package status

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// shownTenants keeps a chip with a hundred shares to a few lines.
const shownTenants = 8

// Offering is how the node offers its chips.
type Offering struct {
	Way       unit.Way `json:"way"`
	Text      string   `json:"text"`
	Resources []string `json:"resources"` // none under DRA
	// Ignored is why what was asked for has no effect. Refused is why the node cannot do it, and so offers nothing.
	Ignored string `json:"ignored,omitempty"`
	Refused string `json:"refused,omitempty"`
	// SliceProblem is why the ResourceSlice may be out of date.
	SliceProblem string `json:"sliceProblem,omitempty"`
}

// Units are the parts in which a chip is offered.
type Units struct {
	Kind    string   `json:"kind"` // vnpu, share, soft-share or core
	Total   int      `json:"total"`
	InUse   int      `json:"inUse"`
	Offered int      `json:"offered"` // that a new pod could get now
	Tenants []Tenant `json:"tenants"`
	Free    []string `json:"free,omitempty"` // by name, where one differs from another
	Text    string   `json:"text"`           // such as "100 shares: 30 in use, 70 on offer"
	// Lines says in a few lines of words who has which.
	Lines []string `json:"lines"`
}

// Tenant is a pod that has some of a chip's units.
type Tenant struct {
	Pod   string `json:"pod,omitempty"`
	Units int    `json:"units"`
	Text  string `json:"text"` // what it has
}

// Gone is the vNPUs that a reset took.
type Gone struct {
	Time      time.Time `json:"time"`
	ResetID   string    `json:"resetId"`
	Templates []string  `json:"templates"` // one for each
	Text      string    `json:"text"`
}

// Slice is how a chip that is out stands in the node's ResourceSlice.
type Slice struct {
	Tainted bool   `json:"tainted"` // or else it is left out
	Text    string `json:"text"`
}

func (n *Node) noteUnits(inventory *pb.Inventory, health *pb.Health, books *pb.AllocatorState) {
	l, allocator := n.Lang, n.Service(role.Allocator)
	if allocator.State == Unused {
		books = nil
	}
	if inventory != nil && (books != nil || inventory.GetOffering() != nil) {
		n.Offering, n.VNPUProblems = offeringFrom(l, inventory, books), pick.Each(books.GetVnpuProblems(), l.Saved)
	}
	serves := allocator.running() && !n.DryRun
	for _, h := range health.GetChips() {
		c := n.Chip(chipID(h.GetChip().GetId()))
		if t, divided := unit.Count(l, inventory, h.GetChip(), books); divided {
			c.Units = unitsFrom(l, t, books != nil, serves && !c.Answer.Out)
		}
		c.Unoffered, c.VNPUsGone = unit.Unoffered(l, inventory, h.GetChip()), goneFrom(l, h.GetChip().GetVnpusGone())
		if serves && books.GetDra() && books.GetDraProblem() == "" {
			c.Slice = sliceFrom(l, books, c.Answer.Out, l.Saved(unit.Unclaimable(h.GetChip())))
		}
	}
}

func offeringFrom(l words.Lang, inventory *pb.Inventory, books *pb.AllocatorState) *Offering {
	asked := inventory.GetOffering()
	o := &Offering{Resources: []string{}, Ignored: l.Saved(asked.GetIgnored()), Refused: l.Saved(asked.GetRefused()), SliceProblem: l.Saved(books.GetDraProblem())}
	if o.Way, o.Text = unit.WayOf(l, inventory, books.GetDra()); !books.GetDra() {
		o.Resources = append(o.Resources, unit.Resources(inventory)...)
	}
	return o
}

// unitsFrom calls none free unless an allocator counts their use.
func unitsFrom(l words.Lang, t unit.Tally, counted, inService bool) *Units {
	u := &Units{
		Kind: t.Kind.Label(), Total: t.Total, InUse: t.InUse, Text: t.Kind.Count(l, t.Total),
		Tenants: List(t.Tenants, func(t unit.Tenant) Tenant { return Tenant(t) }),
	}
	if inService {
		u.Offered = t.Room
	}
	u.Lines = List(u.Tenants[:min(len(u.Tenants), shownTenants)], func(t Tenant) string { return l.F("%s has %s", Holder{Pod: t.Pod}.Name(l), t.Text) })
	if more := len(u.Tenants) - shownTenants; more > 0 {
		u.Lines = append(u.Lines, l.N(more, "and %d more pod", "and %d more pods", more))
	}
	if counted {
		u.Free, u.Text = t.Free, l.F("%s: %d in use, %d on offer", u.Text, u.InUse, u.Offered)
	}
	if len(u.Free) > 0 {
		u.Lines = append(u.Lines, l.F("no pod has %s", l.List(u.Free)))
	}
	return u
}

func goneFrom(l words.Lang, g *pb.VnpusGone) *Gone {
	if len(g.GetVnpus()) == 0 {
		return nil
	}
	templates := pick.Each(g.GetVnpus(), (*pb.Vnpu).GetTemplate)
	return &Gone{stamp.Millis(g.GetTimeMs()), g.GetResetId(), templates, l.VNPUsGone(g)}
}

func sliceFrom(l words.Lang, books *pb.AllocatorState, out bool, unclaimable string) *Slice {
	switch {
	case !out && unclaimable == "":
		return nil
	case books.GetTaintsDropped():
		return &Slice{Text: l.Because(l.T("left out of the ResourceSlice, as this cluster drops taints"), unclaimable)}
	}
	return &Slice{Tainted: true, Text: l.Because(l.T("tainted NoSchedule in the ResourceSlice"), unclaimable)}
}
