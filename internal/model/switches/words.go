package switches

import (
	"cmp"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// What says what is wrong, such as "the port is down". It is empty for a code that the driver is not known to raise.
func (c Code) What(l words.Lang) string {
	if c.SubType == SubPortDown && c.EventType != EventPortDown {
		return ""
	}
	return l.T(map[uint32]words.Msg{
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
	}[c.SubType])
}

// Towards names the kind of thing that the port leads to, such as "an NPU". It is empty if there is none.
func (c Code) Towards(l words.Lang) string {
	return l.T(map[uint32]words.Msg{PeerCPU: "a CPU", PeerNPU: "an NPU", PeerL2: "a second-level switch"}[c.Peer])
}

// Where names a fault's place, such as "switch chip 2 port 9, towards NPU 3".
func Where(l words.Lang, f *pb.SwitchFault) string {
	if f.GetPort() == WholeChip {
		return l.F("switch chip %d", f.GetSwitchChip())
	}
	place := l.F("switch chip %d port %d", f.GetSwitchChip(), f.GetPort())
	if towards, known := map[uint32]words.Msg{
		PeerCPU: "%s, towards CPU %d", PeerNPU: "%s, towards NPU %d", PeerL2: "%s, towards second-level switch %d",
	}[f.GetPeerKind()]; known {
		return l.F(towards, place, f.GetPeerId())
	}
	return place
}

// Words says where a fault is and what, such as "switch chip 2 port 9, towards NPU 3: the port is down". It leaves out the code.
func Words(l words.Lang, f *pb.SwitchFault) string {
	return l.Because(Where(l, f), cmp.Or(CodeOf(f).What(l), l.T("a fault of an unknown kind")))
}
