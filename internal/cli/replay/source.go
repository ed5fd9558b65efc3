package replay

import (
	"cmp"
	"context"
	"encoding/binary"
	"iter"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxWorkers bounds the memory of the histories that are worked on at once.
const maxWorkers = 8

// Source is the histories of any number of nodes. They have been read from where they lay once, and can be gone through
// any number of times. A node whose history has a break, as after a wipe, has a recording for each stretch. No two overlap.
type Source struct {
	// Lacks says what is missing, in order of node.
	Lacks []Lack
	// From and To span the histories, by the nodes' clocks.
	From, To time.Time

	spool     spool
	stretches []stretch
}

// stretch is what a [Recording] is made of.
type stretch struct {
	node, file string
	track      *track
	start      int // the entry of its checkpoint, or noStart
	facts      []span
	from       time.Time
	end        *pb.Stamp
}

const noStart = -1

func (st stretch) to() time.Time { return stamp.From(st.end).Wall }

// Len returns the number of recordings.
func (s *Source) Len() int { return len(s.stretches) }

// Close frees the temporary file. No recording can be run afterwards.
func (s *Source) Close() error { return s.spool.close() }

// Each visits every recording, several at once, and stops at the first error. They are numbered
// by node, then by time, so results that are kept by number do not depend on the scheduling.
// A recording's facts can be read again, and are the visitor's to keep.
func (s *Source) Each(ctx context.Context, visit func(i int, rec Recording) error) error {
	return inParallel(ctx, len(s.stretches), func(i int) error {
		rec, err := s.recording(ctx, s.stretches[i])
		if err != nil {
			return err
		}
		return visit(i, rec)
	})
}

func inParallel(ctx context.Context, n int, work func(i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxWorkers))
	for i := 0; i < n && running.Err() == nil; i++ {
		group.Go(func() error { return work(i) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

func (s *Source) recording(ctx context.Context, st stretch) (Recording, error) {
	rec := Recording{Node: st.node, End: st.end}
	rec.Facts = func(visit func(*pb.Fact, float64) error) error {
		h := hindsight{visit: visit}
		return h.end(s.spool.read(st.track, st.facts, func(n int, entry []byte) error {
			f := &pb.Fact{}
			p, data := splitEntry(entry)
			bare := p.class == classCheckpoint && !h.Waiting() // few checkpoints are needed with their state
			if bare {
				data = envelope(data)
			}
			if err := proto.Unmarshal(data, f); err != nil {
				return err
			}
			if bare {
				f.Body = &pb.Fact_Checkpoint{Checkpoint: &pb.Checkpoint{}}
			}
			first, last := st.facts[0].from, st.facts[len(st.facts)-1].to
			return cmp.Or(ctx.Err(), h.take(f, float64(n-first)/float64(last-first)))
		}))
	}
	if st.start == noStart {
		return rec, nil
	}
	rec.Start = &pb.Fact{}
	return rec, s.spool.read(st.track, []span{{st.start, st.start + 1}}, func(_ int, entry []byte) error {
		_, data := splitEntry(entry)
		return proto.Unmarshal(data, rec.Start)
	})
}

// class is what is known of an entry's kind without decoding it.
type class byte

const (
	classInput class = iota
	classCheckpoint
	classPolicy
	classDecision
	classUnread // by a replay
)

// place stands before the fact in each entry of a spool. Only the hub's entries have one to speak of.
type place struct {
	class    class
	store    uint32 // counts the node's journals
	sequence uint64
}

const placeBytes = 13

func (p place) encode() (b [placeBytes]byte) {
	b[0] = byte(p.class)
	binary.LittleEndian.PutUint32(b[1:], p.store)
	binary.LittleEndian.PutUint64(b[5:], p.sequence)
	return b
}

func splitEntry(entry []byte) (_ place, fact []byte) {
	return place{class(entry[0]), binary.LittleEndian.Uint32(entry[1:]), binary.LittleEndian.Uint64(entry[5:])}, entry[placeBytes:]
}

// FromRecordings reads each of the recordings in turn. Close the source.
func FromRecordings(ctx context.Context, recordings iter.Seq[Recording]) (*Source, error) {
	s := &Source{}
	for rec := range recordings {
		if err := s.add(ctx, rec, ""); err != nil {
			_ = s.Close()
			return nil, err
		}
	}
	s.dropOverlaps()
	s.settle()
	return s, nil
}

// add takes all of the recording, or none.
func (s *Source) add(ctx context.Context, rec Recording, file string) error {
	st := stretch{node: rec.Node, file: file, track: &track{}, start: noStart, end: rec.End}
	var head [placeBytes]byte
	var data []byte
	var last *pb.Stamp
	keep := func(f *pb.Fact, _ float64) (err error) {
		if f.GetStamp() != nil && f.GetCommand() == nil {
			if last == nil {
				st.from = stamp.From(f.GetStamp()).Wall
			}
			last = f.GetStamp()
		}
		if data, err = (proto.MarshalOptions{}).MarshalAppend(data[:0], f); err != nil {
			return err
		}
		return cmp.Or(ctx.Err(), s.spool.add(st.track, head[:], data))
	}
	if rec.Start != nil {
		if err := keep(rec.Start, 0); err != nil {
			return err
		}
		st.start = 0
	}
	if err := cmp.Or(rec.Facts(keep), s.spool.flush(st.track)); err != nil {
		return err
	}
	if last == nil {
		s.Lacks = append(s.Lacks, Lack{Node: rec.Node, File: file, Cause: Missing, Text: "nothing has been recorded yet"})
		return nil
	}
	if st.end = cmp.Or(st.end, last); st.track.entries > st.start+1 {
		st.facts = []span{{st.start + 1, st.track.entries}}
	}
	s.stretches = append(s.stretches, st)
	return nil
}

// dropOverlaps keeps the longest of a node's recordings that share any time, so that nothing counts twice.
func (s *Source) dropOverlaps() {
	all, kept := s.stretches, map[string][]stretch{}
	slices.SortStableFunc(all, func(a, b stretch) int { return cmp.Compare(b.to().Sub(b.from), a.to().Sub(a.from)) })
	s.stretches = nil
	for _, st := range all {
		i := slices.IndexFunc(kept[st.node], func(k stretch) bool {
			return k.from.Equal(st.from) || k.from.Before(st.to()) && st.from.Before(k.to())
		})
		if i < 0 {
			kept[st.node], s.stretches = append(kept[st.node], st), append(s.stretches, st)
			continue
		}
		other := kept[st.node][i]
		name := cmp.Or(other.file, "another recording")
		lack := Lack{Node: st.node, File: st.file, Cause: Repeated, Text: "it counts once, as " + name + " holds all of its time"}
		if st.from.Before(other.from) || st.to().After(other.to()) {
			lack.Cause, lack.Text = Overlapping, "it is left out, as it shares a part of its time with "+name
		}
		s.Lacks = append(s.Lacks, lack)
	}
}

func (s *Source) settle() {
	slices.SortStableFunc(s.stretches, func(a, b stretch) int { return cmp.Or(cmp.Compare(a.node, b.node), a.from.Compare(b.from)) })
	sortLacks(s.Lacks)
	for i, st := range s.stretches {
		if i == 0 || st.from.Before(s.From) {
			s.From = st.from
		}
		if st.to().After(s.To) {
			s.To = st.to()
		}
	}
}
