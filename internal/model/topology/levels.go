package topology

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// NICMap names the host's NICs that serve each slot of a mainboard, best first.
type NICMap map[uint32][]string

// Names lists the NICs of all slots.
func (m NICMap) Names() []string { return slices.Concat(slices.Collect(maps.Values(m))...) }

// Wiring is the ports by which each chip reaches the network at level 0, as the topology file has them.
type Wiring map[npu.ChipID][]string

// Host is what the node knows besides the driver.
type Host struct {
	// Awaited says that a file has yet to be read for the first time, so that what it may tell is worth a wait.
	Awaited bool
	// NICs and Wiring are nil while there is no good file.
	NICs   NICMap
	Wiring Wiring
	// Addresses holds those of each NIC in the map that exists.
	Addresses map[string][]netip.Addr
	// Unread is why the NICs could not be listed.
	Unread string
}

type address = pb.NetworkLevel_Address

// finding is a chip's addresses at one level.
type finding struct {
	addresses []*address
	// lack says why there is none, if there is none.
	lack string
	// unread says that the lack may be of the reading only, so that what was known stands.
	unread bool
	// unasked says that a node need not have this level, if its chips reach other nodes at another.
	unasked bool
}

// layer is a level that a kind of node has.
type layer struct {
	level             uint32
	network, instance string
	find              func(npu.ChipID) finding
}

// The instance and the plane of the levels that span the cluster.
const clusterInstance, clusterPlane = "CLUSTER1", "CLUSTER"

func layers(f Fabric, h Host) (all []layer) {
	shape := f.kind().shape
	byEIDs := func(level uint32, network, instance string, find func(npu.ChipID, []Device) finding) {
		all = append(all, layer{level, network, instance, func(id npu.ChipID) finding {
			switch e := f.Chips[id]; {
			case e.Unread != "":
				return finding{lack: words.Save("the EIDs cannot be read: %v", e.Unread), unread: true}
			case len(e.Devices) == 0: // as on a chip that has only just booted
				return finding{lack: words.Save("the driver lists no EID"), unread: true}
			default:
				return find(id, e.Devices)
			}
		}})
	}
	switch shape {
	case fourChipCard:
		byEIDs(0, "UB", "", h.betweenCards)
	case server:
		byEIDs(0, "UB", "", f.withinNode)
	case pod, superServer:
		byEIDs(0, "UB", fmt.Sprintf("%d_%d", f.Pod.ID, f.Pod.Server), f.withinNode)
	case unknown, oneChipCard:
	}
	if shape == pod && (f.Mainboard == 0x03 || f.Mainboard == 0x07) {
		byEIDs(1, "UB", fmt.Sprint(f.Pod.ID), f.acrossPod)
	}
	if shape == superServer && (f.Mainboard == 0x25 || f.Mainboard == 0x27) {
		byEIDs(1, "UB", fmt.Sprint(f.Pod.ID), acrossServers)
	}
	if shape == server || shape == superServer {
		byEIDs(2, "UBOE", clusterInstance, overEthernet)
	}
	return append(all, layer{3, "ROCE", clusterInstance, func(id npu.ChipID) finding {
		slot, _ := f.slot(id)
		return h.byNIC(slot)
	}})
}

func eidAddress(e EID, plane, die int, ports ...int) *address {
	return &address{
		Type: "EID", Address: e.String(), Plane: strconv.Itoa(plane),
		Ports: pick.Each(ports, func(port int) string { return fmt.Sprintf("%d/%d", die, port) }),
	}
}

// withinNode is level 0 of pods and servers: each port of the highest function on the die that faces the other chips.
func (f Fabric) withinNode(id npu.ChipID, devices []Device) finding {
	inward := func(die int) bool { return die != 0 }
	if _, low := f.slot(id); f.kind().shape == pod {
		inward = func(die int) bool { return low && die == 0 || !low && die == 1 }
	}
	var best Device
	for _, d := range devices {
		if !d[0].uboe() && inward(d[0].die()) && (best == nil || d[0].function() > best[0].function()) {
			best = d
		}
	}
	found := finding{lack: words.Save("no EID has a port on the die that faces the node's other chips")}
	for _, e := range best {
		if die := best[0].die(); !e.group() {
			found.addresses = append(found.addresses, eidAddress(e, die, die, e.port()))
		}
	}
	return found
}

// betweenCards is level 0 of four-chip cards.
func (h Host) betweenCards(id npu.ChipID, devices []Device) finding {
	if h.Wiring == nil {
		return finding{lack: words.Save("the topology file cannot be read"), unread: true}
	}
	found := finding{lack: words.Save("no EID leads to another chip")}
	for _, e := range slices.Concat(devices...) {
		if die, port, plane, linked := e.onCard(); linked {
			a := eidAddress(e, plane, die, port)
			a.Ports = append(a.Ports, pick.All(h.Wiring[id], func(p string) bool { return strings.HasPrefix(p, strconv.Itoa(die)+"/") })...)
			found.addresses = append(found.addresses, a)
		}
	}
	return found
}

// acrossPod is level 1 of pods. One die has six ports towards the switches, and the other two.
func (f Fabric) acrossPod(id npu.ChipID, devices []Device) finding {
	wide, ports := 0, []int{0, 1, 2, 3, 4, 5}
	if _, low := f.slot(id); low {
		wide, ports = 1, []int{0, 1, 2, 3, 5, 6}
	}
	var first, second []*address
	for _, d := range devices {
		switch e, found := d.groupEID(); {
		case !found, d[0].function() != 2:
		case d[0].die() == wide:
			first = append(first, eidAddress(e, 0, wide, ports...))
		case d[0].die() == 1-wide:
			second = append(second, eidAddress(e, 1, 1-wide, 1, 2))
		}
	}
	return finding{addresses: append(first, second...), lack: words.Save("function 2 has no group EID")}
}

// acrossServers is level 1 of super servers.
func acrossServers(_ npu.ChipID, devices []Device) finding {
	for _, d := range devices {
		if e, found := d.groupEID(); found && !d[0].uboe() && d[0].die() == 0 && d[0].function() == 3 {
			return finding{addresses: []*address{eidAddress(e, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8)}}
		}
	}
	return finding{lack: words.Save("function 3 of die 0 has no group EID")}
}

// overEthernet is level 2 of servers.
func overEthernet(_ npu.ChipID, devices []Device) finding {
	for _, d := range devices {
		for _, e := range d {
			if ip, set := e.ipv4(); set && d[0].uboe() {
				return ipAddress(ip, "1/8")
			}
		}
	}
	return finding{lack: words.Save("no UBoE address is set"), unasked: true}
}

// byNIC is level 3.
func (h Host) byNIC(slot uint32) finding {
	switch {
	case h.NICs == nil:
		return finding{lack: words.Save("there is no NIC map"), unasked: true}
	case h.Unread != "":
		return finding{lack: words.Save("the host's NICs cannot be listed: %v", h.Unread), unread: true}
	case len(h.NICs[slot]) == 0:
		return finding{lack: words.Save("the NIC map names no NIC")}
	}
	for _, name := range h.NICs[slot] {
		for _, ip := range h.Addresses[name] {
			if !ip.IsLoopback() && !ip.IsLinkLocalUnicast() && !ip.IsLinkLocalMulticast() {
				return ipAddress(ip, "d2h")
			}
		}
	}
	return finding{lack: words.Save("no NIC that the map names has an address")}
}

func ipAddress(ip netip.Addr, port string) finding {
	family := "IPV6"
	if ip.Is4() {
		family = "IPV4"
	}
	return finding{addresses: []*address{{Type: family, Address: ip.String(), Ports: []string{port}, Plane: clusterPlane}}}
}
