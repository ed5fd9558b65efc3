package switches

import (
	"fmt"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// What says what is wrong, such as "the port is down". It is empty for a code that the driver is not known to raise.
func (c Code) What() string {
	if c.SubType == SubPortDown && c.EventType != EventPortDown {
		return ""
	}
	return map[uint32]string{
		SubPortDown:     "the port is down",
		SubHalfLanes:    "the port runs on half its lanes",
		SubQuarterLanes: "the port runs on a quarter of its lanes",
		155912:          "the port has failed",
		155913:          "the port is unstable",
		155914:          "the port has met invalid packets",
		155907:          "a fatal fault",
		155649:          "its PCIe interface has failed",
		155904:          "its memory has a multi-bit error",
		155908:          "its configuration is wrong",
		155909:          "a device at one of its ports has upset it",
		132134:          "it is unstable",
		155910:          "one of its modules has failed",
		155911:          "a module that forwards nothing has failed",
	}[c.SubType]
}

// Towards names the kind of thing that the port leads to, such as "an NPU". It is empty if there is none.
func (c Code) Towards() string {
	return map[uint32]string{PeerCPU: "a CPU", PeerNPU: "an NPU", PeerL2: "a second-level switch"}[c.Peer]
}

// Where names a fault's place, such as "switch chip 2 port 9, towards NPU 3".
func Where(f *pb.SwitchFault) string {
	place := fmt.Sprint("switch chip ", f.GetSwitchChip())
	if f.GetPort() == WholeChip {
		return place
	}
	place = fmt.Sprint(place, " port ", f.GetPort())
	if peer := map[uint32]string{PeerCPU: "CPU", PeerNPU: "NPU", PeerL2: "second-level switch"}[f.GetPeerKind()]; peer != "" {
		return fmt.Sprintf("%s, towards %s %d", place, peer, f.GetPeerId())
	}
	return place
}

// Words says where a fault is and what, such as "switch chip 2 port 9, towards NPU 3: the port is down". It leaves out the code.
func Words(f *pb.SwitchFault) string {
	if what := CodeOf(f).What(); what != "" {
		return Where(f) + ": " + what
	}
	return Where(f) + ": a fault of an unknown kind"
}
