package switches

import (
	"cmp"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Key tells one fault from another. A recovery ends the fault that has its key.
type Key struct {
	Chip, Port, EventType, SubType, PeerKind, PeerID uint32
}

// KeyOf gives a fault's key.
func KeyOf(f *pb.SwitchFault) Key {
	return Key{f.GetSwitchChip(), f.GetPort(), f.GetEventType(), f.GetSubType(), f.GetPeerKind(), f.GetPeerId()}
}

// Compare orders faults by switch chip and port. It is 0 only for equal keys.
func Compare(a, b *pb.SwitchFault) int {
	k, l := KeyOf(a), KeyOf(b)
	return cmp.Or(cmp.Compare(k.Chip, l.Chip), cmp.Compare(k.Port, l.Port), cmp.Compare(k.EventType, l.EventType),
		cmp.Compare(k.SubType, l.SubType), cmp.Compare(k.PeerKind, l.PeerKind), cmp.Compare(k.PeerID, l.PeerID))
}
