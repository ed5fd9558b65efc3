package replay

import (
	"hash/maphash"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// firstBody is the lowest number of a field of a fact's body.
const firstBody = 16

// envelope returns a fact's encoding without its body. What cannot be parsed stays, for the decoder to refuse.
func envelope(data []byte) (to []byte) {
	for len(data) > 0 {
		number, _, n := protowire.ConsumeField(data)
		if n < 0 {
			return append(to, data...)
		}
		if number < firstBody {
			to = append(to, data[:n]...)
		}
		data = data[n:]
	}
	return to
}

// mark is what is needed of an entry at the hub to tell where it belongs.
type mark struct {
	place
	entry int
	id    uint64 // a hash
	// at is nil if the stamp may be another machine's.
	at *pb.Stamp
	// writer numbers the fact's source and epoch.
	writer int
	serial uint64
	// reflects is set on a checkpoint of this journal: the last sequence that its state covers.
	reflects *uint64
	damaged  bool
}

// marks returns one for each entry, in the hub's order. It decodes each whole, so that no damage is left for a replay to meet.
func (c *copied) marks(from *spool) ([]mark, error) {
	type writer struct{ source, epoch string }
	marks, writers, seed := make([]mark, 0, c.track.entries), map[writer]int{}, maphash.MakeSeed()
	orderers := fact.Orderers()
	f := &pb.Fact{}
	err := from.read(&c.track, []span{{0, c.track.entries}}, func(n int, entry []byte) error {
		p, data := splitEntry(entry)
		m := mark{place: p, entry: n, damaged: proto.Unmarshal(data, f) != nil || f.GetNode() != c.name}
		if !m.damaged {
			w := writer{f.GetSource(), f.GetEpoch()}
			if writers[w] == 0 {
				writers[w] = len(writers) + 1
			}
			m.id, m.writer, m.serial = maphash.String(seed, f.GetId()), writers[w], f.GetSerial()
			if !slices.Contains(orderers, role.Role(w.source)) {
				m.at = f.GetStamp()
			}
			if k := f.GetCheckpoint(); k != nil && m.at != nil && (k.GetStoreId() == "" || k.GetStoreId() == c.stores[p.store]) {
				m.reflects = new(k.GetSequence())
			}
		}
		marks = append(marks, m)
		return nil
	})
	return marks, err
}
