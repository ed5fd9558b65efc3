package simulator

import (
	"encoding/binary"

	"github.com/npuguard/npuguard/internal/driver/call"
)

// The other kinds of A5 node. They differ from [A5], which is a pod, and from [Atlas350] in their network.
const (
	A5Pod2D         Hardware = "a5-pod-2d"       // a pod of type 2
	A5SuperServer   Hardware = "a5-super-server" // a server in a super pod
	A5Server        Hardware = "a5-server"       // a server in none
	A5Server16      Hardware = "a5-server-16"    // a server of type 3, with 16 chips
	A5Server32      Hardware = "a5-server-32"    // a server of type 4, with 4 chips on a mainboard
	Atlas350OneChip Hardware = "atlas-350-1"     // cards that are not linked
)

// Kinds lists all that can be simulated: [AllHardware], and the other kinds of A5 node.
func Kinds() []Hardware {
	return append(AllHardware(), A5Pod2D, A5SuperServer, A5Server, A5Server16, A5Server32, Atlas350OneChip)
}

// fabric is a node's place in the network.
type fabric struct {
	like                    Hardware // in all else
	mainboard               int64
	podType, podID, podSize int64
}

// fabric gives any node that is no A5 the place of one in a pod, which an A3 tells of.
func (h Hardware) fabric() fabric {
	f, known := map[Hardware]fabric{
		A5Pod2D:         {A5, 0x07, 2, 7, 1024},
		A5SuperServer:   {A5, 0x25, 0, 7, 64},
		A5Server:        {A5, 0x20, 0, call.NoValue, call.NoValue},
		A5Server16:      {A5, 0x44, 3, 7, 16},
		A5Server32:      {A5, 0x46, 4, 7, 32},
		Atlas350:        {like: Atlas350, mainboard: 0x6C},
		Atlas350OneChip: {like: Atlas350, mainboard: 0x68},
	}[h]
	if !known {
		return fabric{h, 0x03, 1, 7, 384}
	}
	return f
}

// vary makes the build of one kind of A5 node from that of the kind which it is like.
func (h Hardware) vary(b build) build {
	if h == A5Server16 {
		b.cards = 16
	}
	if h == Atlas350OneChip {
		b.reach = oneChip
	}
	return b
}

const serverIndex = 2

func (s *Simulator) askFabric(r call.Request, c *chip) (result call.Result) {
	f, devices := s.config.Hardware.fabric(), s.urmaDevices(c)
	switch {
	case r.Func == call.SuperPod:
		const rack = 5
		return values(serverIndex<<22|int64(c.id), f.podID, serverIndex, rack, f.podType, f.podSize)
	case !r.V2:
		return failed(call.Unsupported)
	case r.Func == call.URMADevices:
		return values(int64(len(devices)))
	case r.Arg < 0 || int(r.Arg) >= len(devices):
		return failed(call.BadParameter)
	}
	for _, eid := range devices[r.Arg] {
		result.Values = append(result.Values, int64(binary.BigEndian.Uint64(eid[:])), int64(binary.BigEndian.Uint64(eid[8:])))
	}
	return result
}

// urmaDevices lists the EIDs of each of a chip's URMA devices.
func (s *Simulator) urmaDevices(c *chip) [][][16]byte {
	const group = 0x3F
	id := byte(c.id)
	device := func(die, function byte, ports ...byte) (eids [][16]byte) {
		for _, port := range ports {
			eids = append(eids, [16]byte{5: die<<6 | port, 6: function, 9: 0x10, 13: serverIndex, 15: id + 1})
		}
		return eids
	}
	switch f := s.config.Hardware.fabric(); {
	case s.config.Hardware == Atlas350OneChip:
		return nil
	case f.like == Atlas350: // three ports of die 1 lead to the other cards, and one of another function to the host
		link := func(function, port byte) [16]byte {
			return [16]byte{7: function << 5, 9: 0x10, 13: id, 14: 4, 15: port<<3 | 1}
		}
		return [][][16]byte{{link(0, 4), link(0, 5), link(0, 6)}, {link(1, 8)}}
	case f.podType == 1 || f.podType == 2:
		return [][][16]byte{device(0, 2, 1, 2, group), device(1, 2, 1, 2, group), device(id%8/4, 5, 3, 4, 7, 8, group)}
	}
	uboe := [][16]byte{{5: 0x48, 6: 0xFE, 7: 0xC0}, {5: 0x48, 6: 198, 7: 0xC0, 12: 51, 13: 100, 14: 10 + id}}
	return [][][16]byte{device(0, 3, 1, 2, group), device(1, 2, 0), device(1, 5, 0, 1, 2, 3, 4, 5, 6, group), uboe}
}
