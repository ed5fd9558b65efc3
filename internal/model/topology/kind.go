// Package topology works out where an A5 node's chips are in the network: the kind of node, and each
// chip's addresses at each level. Rank tables are made of those.
package topology

import (
	"fmt"

	"github.com/npuguard/npuguard/internal/model/npu"
)

// DriverDir is where the driver installs its topology files, and where containers are told to find theirs.
const DriverDir = "/usr/local/Ascend/driver/topo/950"

// none is the driver's value for a super pod's id or size that is not set.
const none = 0xFFFFFFFF

// Fabric is what the driver says of a node's network.
type Fabric struct {
	Board, Mainboard uint32
	// Pod is nil if the driver knows of none.
	Pod *SuperPod
	// Unread is why no chip told the above.
	Unread string
	Chips  map[npu.ChipID]Endpoints
}

// SuperPod is the node's place in its super pod.
type SuperPod struct{ ID, Server, Rack, Type, Size uint32 }

// Endpoints is a chip's URMA devices.
type Endpoints struct {
	Devices []Device
	// Unread is why they are not known.
	Unread string
	// Unsupported says that to ask again will not help.
	Unsupported bool
}

type shape uint8

const (
	unknown shape = iota
	oneChipCard
	fourChipCard
	pod
	superServer
	server
)

type kind struct {
	shape                 shape
	title, file, cardType string
}

// OnCards reports whether the chips are on cards, whose kind does not depend on a super pod.
func (f Fabric) OnCards() bool { return f.kind().cardType != "" }

// File is the name of the node's topology file, or empty if the kind of node is not known.
func (f Fabric) File() string { return f.kind().file }

func (f Fabric) kind() kind {
	switch card := 0x1A <= f.Board && f.Board <= 0x1C; {
	case card && f.Mainboard == 0x68:
		return kind{oneChipCard, "one-chip card", "atlas_350_1.json", "300I-Atlas350"}
	case card && f.Mainboard == 0x6C:
		return kind{fourChipCard, "four-chip card", "atlas_350_3.json", "300I-Atlas350-4p"}
	case f.Pod == nil, f.Pod.Type > 4:
		return kind{}
	case f.Pod.Type == 1, f.Pod.Type == 2:
		return kind{shape: pod, title: "pod", file: fmt.Sprintf("atlas_950_%d.json", f.Pod.Type)}
	case f.Pod.Type > 2:
		return kind{shape: server, title: "server", file: fmt.Sprintf("atlas_850_%d.json", f.Pod.Type-1)}
	case f.Pod.ID != none && f.Pod.Size != none:
		return kind{shape: superServer, title: "super server", file: "atlas_850_1.json"}
	}
	return kind{shape: server, title: "server", file: "atlas_850_1.json"}
}

// slot is the chip's place on its mainboard, and whether that is in the lower half.
func (f Fabric) slot(id npu.ChipID) (slot uint32, low bool) {
	slots := uint32(8)
	switch f.Mainboard {
	case 0x44:
		slots = 16
	case 0x46, 0x48:
		slots = 4
	}
	slot = uint32(id) % slots
	return slot, slot < slots/2
}

// CopyPath is where network diagnosis looks for the node's topology file: a folder that it makes, and
// a path within that. Both are empty for a node that is in no super pod.
func (f Fabric) CopyPath() (superPod, within string) {
	if f.Pod == nil || f.Pod.ID == none {
		return "", ""
	}
	return fmt.Sprintf("cluster/super-pod-%d", f.Pod.ID), fmt.Sprintf("rack-%d/topo_%d.json", int32(f.Pod.Rack), int32(f.Pod.Server))
}
