// Package unit says what a node offers. A unit is a whole chip, a vNPU, a share or an AI core. It belongs to one
// chip, and has that chip's health, hold and fence. Nothing outside this package and the allocator tells the kinds apart.
package unit

import (
	"path"
	"strconv"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Kind is a kind of unit. The numbers are saved, as part of each [ID].
type Kind uint8

// The kinds.
const (
	Whole   Kind = 0
	VNPU    Kind = 1 // that the operator has made
	Share   Kind = 2 // which gives the whole chip
	Core    Kind = 3 // only a count towards a vNPU that is yet to be made
	Percent Kind = 4 // a soft share: named like a share, and only a count towards a quota
)

// MaxUnits is how many units a node can have.
const MaxUnits = 100 * npu.MaxChips

// ID tells a node's units apart, whatever they are called. That of a whole chip is its physical id.
type ID uint32

// NewID packs a kind, a chip and the unit's number on that chip: a vNPU's id, or an index from 0.
func NewID(kind Kind, chip npu.ChipID, number uint16) ID {
	return ID(kind)<<24 | ID(number)<<8 | ID(chip&npu.MaxChipID)
}

// Kind is the kind of the unit.
func (id ID) Kind() Kind { return Kind(id >> 24) }

// Chip is the chip that the unit belongs to. Where Volcano chooses, a pod that holds the unit may have another.
func (id ID) Chip() npu.ChipID { return npu.ChipID(id) & npu.MaxChipID }

// Number is a vNPU's id, or the index of a share or a core on its chip.
func (id ID) Number() uint16 { return uint16(id >> 8) }

const (
	domain   = "huawei.com/"
	coreName = "npu-core"
)

// The resource of dynamic vNPU, and its socket.
const (
	CoreResource = domain + coreName
	CoreSocket   = coreName
)

// Unit is one thing that kubelet can give to a pod.
type Unit struct {
	ID       ID
	Name     string
	Resource string
	// Socket is the name of the resource's socket, less ".sock". Custom names do not change it.
	Socket string
}

// Of lists the units of a chip. A split chip has none but the vNPUs whose template is known.
func Of(inventory *pb.Inventory, chip *pb.Chip) []Unit {
	switch offering := inventory.GetOffering(); {
	case offering.GetDivision() == pb.Division_DIVISION_DYNAMIC_VNPU:
		return cores(inventory, chip)
	case chip.GetVnpus() > 0:
		return vnpus(inventory, chip)
	case offering.GetDivision() == pb.Division_DIVISION_SOFT_SHARES:
		return shares(Percent, whole(inventory, chip), uint16(offering.GetShares()))
	case offering.GetShares() > 0:
		return shares(Share, whole(inventory, chip), uint16(offering.GetShares()))
	}
	return []Unit{whole(inventory, chip)}
}

func whole(inventory *pb.Inventory, chip *pb.Chip) Unit {
	u := Unit{ID(chip.GetId()), chip.GetName(), npu.Resource(inventory, chip), inventory.GetNamePrefix()}
	if u.Name == "" {
		u.Name = npu.Name(inventory, npu.ChipID(chip.GetId()))
	}
	if own := chip.GetResource(); own != "" {
		u.Socket = path.Base(own)
	}
	return u
}

func shares(kind Kind, of Unit, count uint16) []Unit {
	units := make([]Unit, count)
	for i := range count {
		units[i] = Unit{NewID(kind, of.ID.Chip(), i), of.Name + "-" + strconv.Itoa(int(i)), of.Resource, of.Socket}
	}
	return units
}

// cores are numbered by their chip's physical id, so that a chip which comes late renames none.
func cores(inventory *pb.Inventory, chip *pb.Chip) []Unit {
	each := uint16(inventory.GetAiCores())
	units := make([]Unit, each)
	for i := range each {
		name := coreName + "-" + strconv.Itoa(int(chip.GetId())*int(each)+int(i))
		units[i] = Unit{NewID(Core, npu.ChipID(chip.GetId()), i), name, CoreResource, CoreSocket}
	}
	return units
}

func vnpus(inventory *pb.Inventory, chip *pb.Chip) (units []Unit) {
	for _, v := range chip.GetVnpuList() {
		if u, known := OfVNPU(inventory, npu.ChipID(chip.GetId()), v); known {
			units = append(units, u)
		}
	}
	return units
}

// OfVNPU names a vNPU, as in Ascend310P-2c-100-0, if the product has its template.
func OfVNPU(inventory *pb.Inventory, chip npu.ChipID, v *pb.Vnpu) (_ Unit, known bool) {
	t, known := FindTemplate(inventory.GetProduct(), v.GetTemplate())
	size := inventory.GetNamePrefix() + "-" + t.Suffix
	name := chip.Name(size + "-" + strconv.Itoa(int(v.GetId())))
	return Unit{NewID(VNPU, chip, uint16(v.GetId())), name, domain + size, size}, known
}
