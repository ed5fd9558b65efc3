package uplink

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/hub"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Real time, which paces the writes: a part is sent whole, however little has changed.
const (
	recordPace  = time.Second      // between two looks at the record
	countsPace  = 30 * time.Second // between two writes of nothing but counts and stretches
	recordRetry = time.Minute      // at most, between two tries at a hub that refuses
)

// noChip is the id of none, so that asking for it gives only what is about the node.
const noChip = math.MaxUint32

// recordSink is the hub's copies of the record, as [hub.Uplink] has them.
type recordSink interface {
	RecordLast(context.Context) (uint64, error)
	SpareCopy(context.Context) (int, error)
	SaveRecord(ctx context.Context, number int, after uint64, pieces ...hub.Piece) (uint64, error)
}

// recorder keeps the hub's copy of the record up to date. It sends each part that has changed, and then the head, in windows.
type recorder struct {
	page  func(context.Context, *pb.RecordRequest) (*pb.RecordResponse, error)
	sink  recordSink
	save  func(progress) error
	saved progress
	gate  *Gate
	pace  pace

	head   *pb.RecordPart // as the record is now
	read   uint64         // the last serial seen
	chips  map[hub.Part][]uint32
	unsent map[hub.Part]bool
	urgent bool // more than counts is unsent

	sentHead *pb.RecordPart
}

func (f *forwarder) forwardRecord(ctx context.Context) {
	path := f.PositionFile + "-record"
	r := &recorder{page: f.Bus.Record, sink: f.Uplink, save: func(p progress) error { return p.write(path) }, gate: f.recordGate}
	r.pace.caughtUp(hub.WindowWrites)
	if bus.Retry(ctx, f.Log, "cannot read how far the record was forwarded", func() (err error) {
		r.saved, err = readProgress(path)
		return err
	}) != nil {
		return
	}
	var sentAt time.Time
	doubt, failures, told := true, 0, false // doubt: the hub may have lost what it had
	attempt := func() error {
		select {
		case <-f.doubts:
			doubt = true
		default:
		}
		err := r.look(ctx)
		if err == nil && (doubt || r.urgent || r.changed() && time.Since(sentAt) >= countsPace) {
			err = r.send(ctx)
			sentAt, doubt = time.Now(), err != nil
		}
		return err
	}
	pauses := retry.Doubling(recordPace, recordRetry)
	pauses.RandomizationFactor = 0.5 // a whole fleet may have been refused at once
	for r.gate.pass(ctx, 0) {
		recorded, again := f.recorded, (<-chan time.Time)(nil)
		switch err := attempt(); {
		case err != nil:
			if failures++; !told && ctx.Err() == nil && (errors.Is(err, hub.ErrNoRecord) || failures > 2) {
				f.Log.Warn("cannot forward the record to the hub", "cause", err)
				told = true
			}
			recorded, again = nil, time.After(pauses.NextBackOff())
		default:
			failures, told = 0, false
			if pauses.Reset(); r.head.GetBehind() > 0 {
				again = time.After(recordPace)
			} else if r.changed() {
				again = time.After(countsPace - time.Since(sentAt))
			}
		}
		if !retry.Pause(ctx, recordPace) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-f.doubts:
			doubt = true
			pauses.Reset()
		case <-recorded:
		case <-again:
		}
	}
}

func (r *recorder) changed() bool { return len(r.unsent) > 0 || !proto.Equal(r.head, r.sentHead) }

// look learns what has changed in the record. It asks nothing of the hub.
func (r *recorder) look(ctx context.Context) error {
	for {
		page, err := r.page(ctx, &pb.RecordRequest{After: r.read})
		if err != nil {
			return err
		}
		id := page.GetRecordId()
		if r.head == nil || id != r.head.GetRecordId() {
			r.head, r.chips, r.unsent, r.urgent = &pb.RecordPart{RecordId: id}, map[hub.Part][]uint32{}, map[hub.Part]bool{}, true
			if r.read != 0 {
				r.read = 0
				continue
			}
		}
		newest := r.head.GetNewestMs()
		for _, e := range page.GetEntries() {
			part, chip := hub.PartOf(e), chipOf(e)
			if !slices.Contains(r.chips[part], chip) {
				r.chips[part] = append(r.chips[part], chip)
			}
			if id != r.saved.Record || e.GetSerial() > r.saved.Serial {
				r.unsent[part], r.urgent = true, r.urgent || e.GetFact() != nil
			}
			r.read, newest = e.GetSerial(), max(newest, e.GetTimeMs())
		}
		r.urgent = r.urgent || page.GetBeginsMs() != r.head.GetBeginsMs() || page.GetBehind() == 0 && r.head.GetBehind() > 0
		r.head = &pb.RecordPart{RecordId: id, BeginsMs: page.GetBeginsMs(), Losses: page.GetLosses(), NewestMs: newest, Behind: page.GetBehind()}
		if !page.GetMore() {
			return nil
		}
	}
}

func chipOf(e *pb.RecordEntry) uint32 {
	if e.Chip == nil {
		return noChip
	}
	return e.GetChip()
}

// send makes the hub's copy what the last look found, or newer.
func (r *recorder) send(ctx context.Context) error {
	next, err := r.compare(ctx)
	if err != nil {
		return err
	}
	if !r.changed() && !r.saved.Sending {
		r.urgent = false
		return nil
	}
	next.Sending = true
	if err := r.note(next); err != nil {
		return err
	}
	w := &recordWindow{recorder: r}
	if next.Serial == 0 && len(r.unsent) > 0 {
		// Readers must not take a copy that is being filled for the whole.
		filling := proto.CloneOf(r.head)
		filling.Behind += uint64(len(r.unsent))
		if err := w.add(ctx, hub.HeadPiece(filling), func() {}); err != nil {
			return err
		}
	}
	for _, part := range slices.Sorted(maps.Keys(r.unsent)) {
		entries, err := r.entries(ctx, part)
		if err == nil {
			err = w.add(ctx, hub.PartPiece(part, next.Record, entries), func() { delete(r.unsent, part) })
		}
		if err != nil {
			return err
		}
	}
	if err := w.add(ctx, hub.HeadPiece(r.head), func() {}); err != nil {
		return err
	}
	if err := w.flush(ctx); err != nil {
		return err
	}
	r.pace.caughtUp(hub.WindowWrites)
	r.sentHead, r.urgent = r.head, false
	return r.note(progress{Record: next.Record, Copy: next.Copy, Serial: r.read, AtHub: r.saved.AtHub})
}

// compare asks the hub for the node's last write, and returns the progress that follows from it.
func (r *recorder) compare(ctx context.Context) (progress, error) {
	last, err := r.sink.RecordLast(ctx)
	if err != nil {
		return progress{}, err
	}
	next := r.saved
	switch next.AtHub = last; {
	case r.saved.Record != r.head.GetRecordId(), last > r.saved.AtHub && !r.saved.Sending:
		// The node was wiped, or put back from a backup. The hub knows more than it does, and that must stay.
		if next.Copy, err = r.sink.SpareCopy(ctx); err != nil {
			return progress{}, err
		}
	case last < r.saved.AtHub: // the hub was
	default:
		return next, nil
	}
	next.Record, next.Serial, r.sentHead = r.head.GetRecordId(), 0, nil
	for part := range r.chips {
		r.unsent[part] = true
	}
	return next, nil
}

func (r *recorder) note(p progress) error {
	err := r.save(p)
	if err == nil {
		r.saved = p
	}
	return err
}

var errOtherRecord = errors.New("the record was replaced while it was read")

// entries returns all that a part has, in order of serial.
func (r *recorder) entries(ctx context.Context, part hub.Part) (all []*pb.RecordEntry, err error) {
	for _, chip := range r.chips[part] {
		for req, more := (&pb.RecordRequest{Chip: &chip}), true; more; {
			page, err := r.page(ctx, req)
			if err != nil {
				return nil, err
			}
			if page.GetRecordId() != r.head.GetRecordId() {
				return nil, errOtherRecord
			}
			for _, e := range page.GetEntries() {
				if req.After = e.GetSerial(); chipOf(e) != chip {
					continue
				}
				if day := e.GetDay(); day != nil && e.GetSerial() > r.read { // it may have grown between two pages
					all = slices.DeleteFunc(all, func(old *pb.RecordEntry) bool {
						return old.GetDay() != nil && old.GetChip() == chip && old.GetDay().GetStartMs() == day.GetStartMs()
					})
				}
				all = append(all, e)
			}
			more = page.GetMore()
		}
	}
	slices.SortStableFunc(all, func(a, b *pb.RecordEntry) int { return cmp.Compare(a.GetSerial(), b.GetSerial()) })
	return all, nil
}
