// Package switches has the pure rules for the faults of the switch chips that join an A3 node's NPUs.
package switches

import (
	"fmt"
	"strconv"
	"strings"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The driver's numbers for what a port leads to. PeerNone is ours, for any other and for a whole switch chip.
const (
	PeerCPU  uint32 = 0
	PeerNPU  uint32 = 1
	PeerL2   uint32 = 2
	PeerNone uint32 = 0xFFFF
)

// WholeChip is the port of a fault of a whole switch chip. The driver's field has 16 bits.
const WholeChip uint32 = 0xFFFF

// The driver's numbers for a port that is down, and for one that has lost lanes.
const (
	EventPortDown   uint32 = 0x08520003
	SubPortDown     uint32 = 0xFFFFFFFF
	EventLanes      uint32 = 0x00f10509
	SubHalfLanes    uint32 = 132332
	SubQuarterLanes uint32 = 132333
)

// Code is a kind of fault, wherever it is.
type Code struct {
	EventType, SubType uint32
	Peer               uint32 // one of the four above
}

// CodeOf gives a fault's code. A whole switch chip has no peer, whatever the driver left in that field.
func CodeOf(f *pb.SwitchFault) Code {
	c := Code{f.GetEventType(), f.GetSubType(), f.GetPeerKind()}
	if f.GetPort() == WholeChip || c.Peer > PeerL2 {
		c.Peer = PeerNone
	}
	return c
}

// String spells the code as `SwitchFaultCode.json` does, such as "[0x08520003,na,npu,na]".
func (c Code) String() string {
	sub := "na"
	if c.SubType != SubPortDown {
		sub = fmt.Sprint(c.SubType)
	}
	return fmt.Sprintf("[0x%08x,%s,%s,na]", c.EventType, sub, peerName(c.Peer))
}

func peerName(peer uint32) string {
	switch peer {
	case PeerCPU:
		return "cpu"
	case PeerNPU:
		return "npu"
	case PeerL2:
		return "L2"
	}
	return "na"
}

// ParseCode reads a code as a person may type it: in either case, with spaces, and without the brackets or the last part.
func ParseCode(text string) (Code, error) {
	bad := func(cause string) (Code, error) {
		return Code{}, fmt.Errorf("%.60q is no switch fault code, such as [0x08520003,na,npu,na]: %s", text, cause)
	}
	inner := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(text), "["), "]")
	parts := strings.SplitN(strings.ToLower(inner), ",", 5)
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) != 3 && (len(parts) != 4 || parts[3] != "na") {
		return bad("it has four parts, of which the last is na")
	}
	hex, prefixed := strings.CutPrefix(parts[0], "0x")
	event, err := strconv.ParseUint(hex, 16, 32)
	if err != nil || !prefixed {
		return bad("its first part is 0x and up to 8 hex digits")
	}
	sub := uint64(SubPortDown)
	if parts[1] != "na" {
		if sub, err = strconv.ParseUint(parts[1], 10, 32); err != nil {
			return bad("its second part is a decimal number, or na")
		}
	}
	for _, peer := range []uint32{PeerCPU, PeerNPU, PeerL2, PeerNone} {
		if strings.EqualFold(parts[2], peerName(peer)) {
			return Code{uint32(event), uint32(sub), peer}, nil
		}
	}
	return bad("its third part is cpu, npu, L2 or na")
}
