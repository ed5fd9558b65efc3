package fleettest

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/model/record"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Recording returns the whole journal for a replay, which may run it any number of times.
// Its WriteFile gives a file with the recording that "history --json" writes.
func (n *Node) Recording() replay.Recording {
	return replay.Recording{Node: n.Name, End: n.End.Proto(), Facts: func(visit func(*pb.Fact, float64) error) error {
		for i, e := range n.Journal {
			if err := visit(e.GetFact(), float64(i+1)/float64(len(n.Journal))); err != nil {
				return err
			}
		}
		return nil
	}}
}

// Recordings gives the recording of each node.
func (f Fleet) Recordings() iter.Seq[replay.Recording] {
	return func(yield func(replay.Recording) bool) {
		for n := range f.All() {
			if !yield(n.Recording()) {
				return
			}
		}
	}
}

// Record is what a node's bus would have kept of its journal.
type Record struct {
	fold    *record.Fold
	shelves []*record.Shelf
}

// Record folds the journal.
func (n *Node) Record() *Record {
	fold, shelves := record.OpenFold(&pb.RecordHead{Id: "record-" + n.StoreID}), map[record.Place]*record.Shelf{}
	fold.Follow(n.StoreID, 0)
	for _, e := range n.Journal {
		if e.GetFact().GetFaults() == nil && !strings.HasPrefix(e.GetSubject(), "input.") {
			e = proto.CloneOf(e) // the fold keeps it, and may shorten it
		}
		fold.Position().Sequence = e.GetSequence()
		for _, kept := range fold.Apply(e) {
			place := record.PlaceOf(kept)
			if shelves[place] == nil {
				shelves[place] = record.OpenShelf(place, nil)
			}
			shelves[place].Add(kept)
		}
	}
	r := &Record{fold: fold}
	for _, place := range slices.SortedFunc(maps.Keys(shelves), func(a, b record.Place) int { return cmp.Compare(a.String(), b.String()) }) {
		r.shelves = append(r.shelves, shelves[place])
	}
	return r
}

// Page answers as the bus would.
func (r *Record) Page(req *pb.RecordRequest) *pb.RecordResponse {
	page := r.fold.Page(req, r.fold.Position().GetSequence())
	for _, s := range r.shelves {
		if page.Wants(s.Label()) {
			page.Take(s)
		}
	}
	return page.Response()
}

// Entries returns all of the record, in order of serial.
func (r *Record) Entries() (all []*pb.RecordEntry) {
	for _, s := range r.shelves {
		all = append(all, s.Proto().GetEntries()...)
	}
	slices.SortStableFunc(all, func(a, b *pb.RecordEntry) int { return cmp.Compare(a.GetSerial(), b.GetSerial()) })
	return all
}
