package topology

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"slices"
)

// EID is an endpoint id: an address in the UB network. Its bits also say where on the chip the endpoint is.
type EID [16]byte

func (e EID) String() string { return hex.EncodeToString(e[:]) }

// The fields of an EID on pods and servers.

func (e EID) die() int      { return int(e[5] >> 6) }
func (e EID) port() int     { return int(e[5] & 0x3F) }
func (e EID) function() int { return int(e[6] & 0x7F) }
func (e EID) uboe() bool    { return e[7]>>6 == 3 }

// group reports whether the EID stands for several ports at once.
func (e EID) group() bool { return e.port() == 0x3F }

// ipv4 gives the address in a UBoE EID. One that was never set is link-local.
func (e EID) ipv4() (_ netip.Addr, set bool) {
	return netip.AddrFrom4([4]byte{e[6], e[12], e[13], e[14]}), e[6] != 0xFE
}

// onCard decodes an EID of a four-chip card, and reports whether it leads to another chip.
func (e EID) onCard() (die, port, plane int, linked bool) {
	a, b := binary.BigEndian.Uint16(e[6:]), int(binary.BigEndian.Uint16(e[14:]))
	die, port = b>>10&1, b>>3&0xF
	switch v := int(e[15]); {
	case v <= 144:
		plane = (v - 1) / 9 % 2
	case 181 <= v && v <= 212:
		plane = (v - 181) / 2 % 2
	}
	return die, port, plane, a>>5&0x1F == 0 && b>>11&1 == 0 && port <= 8
}

// Device is the EIDs of one URMA device, of which there is at least one. The first says what the device is.
type Device []EID

func (d Device) groupEID() (_ EID, found bool) {
	for _, e := range slices.Backward(d) {
		if e.group() {
			return e, true
		}
	}
	return EID{}, false
}
