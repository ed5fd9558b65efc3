package unit

import (
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Tally counts the units of a divided chip.
type Tally struct {
	Kind         Kind
	Total, InUse int
	// Room is how many a new pod could get if the chip is in service.
	Room int
	// Free names those that no pod has, where one differs from another and each that is in use is known by name.
	Free    []string
	Tenants []Tenant
}

// Tenant is a pod, with what it has of one chip.
type Tenant struct {
	Pod   string // empty if it is not known
	Units int
	Text  string // such as "Ascend310P-2c-100-0" or "25%"
}

// Count tallies a chip's units by the allocator's books, which may be nil.
func Count(l words.Lang, inventory *pb.Inventory, chip *pb.Chip, books *pb.AllocatorState) (t Tally, divided bool) {
	units := Of(inventory, chip)
	if books.GetDra() || len(units) == 0 || units[0].ID.Kind() == Whole {
		return Tally{}, false
	}
	t.Kind, t.Total = units[0].ID.Kind(), len(units)
	for _, h := range holdersOf(chip, books) {
		tenant, held := t.tenant(l, h), heldNames(h)
		t.Tenants, t.InUse = append(t.Tenants, tenant), min(t.InUse+tenant.Units, t.Total)
		units = slices.DeleteFunc(units, func(u Unit) bool { return slices.Contains(held, u.Name) })
	}
	// Memory may run out before the cores do.
	if full := t.Kind == Percent && t.InUse > 0 && !slices.Contains(books.GetRoomy(), chip.GetId()); !full {
		t.Room = t.Total - t.InUse
	}
	if t.Kind == VNPU && len(units) == t.Room {
		t.Free = namesOf(units)
	}
	return t, true
}

// tenant names no share: where Volcano chooses, its name may be that of another chip.
func (t Tally) tenant(l words.Lang, h *pb.Holder) Tenant {
	out := Tenant{h.GetPod(), max(int(h.GetUnits()), 1), h.GetUnit()}
	switch {
	case h.GetUnit() == "":
		out.Units, out.Text = t.Total, l.T("the whole chip")
	case t.Kind == Percent:
		out.Text = fmt.Sprint(out.Units, "%")
	case t.Kind == Share:
		out.Text = Share.Count(l, out.Units)
	case t.Kind == Core:
		out.Text = l.F("%s, of %s", out.Text, Core.Count(l, out.Units))
	case out.Units > 1:
		out.Text = l.F("%s and %d more", out.Text, out.Units-1)
	}
	return out
}

// Unclaimable says why DRA cannot offer a chip, however healthy it is. It is empty if it can.
func Unclaimable(chip *pb.Chip) string {
	if chip.GetVnpus() > 0 {
		return words.Save("it is split into vNPUs, and a claim gets whole chips")
	}
	return ""
}

// Unoffered puts into words each of the operator's vNPUs on a chip that is no unit, and why.
func Unoffered(l words.Lang, inventory *pb.Inventory, chip *pb.Chip) (list []string) {
	if inventory.GetOffering().GetDivision() != pb.Division_DIVISION_UNSPECIFIED {
		return nil
	}
	for _, v := range chip.GetVnpuList() {
		if _, known := FindTemplate(inventory.GetProduct(), v.GetTemplate()); !known {
			list = append(list, l.F("vNPU %d has the unknown template %q", v.GetId(), v.GetTemplate()))
		}
	}
	if more := int(chip.GetVnpus()) - len(chip.GetVnpuList()); more > 0 && !chip.GetVnpusUnknown() {
		list = append(list, l.F("the driver does not describe %s", VNPU.Count(l, more)))
	}
	return list
}
