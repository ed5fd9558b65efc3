package page

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// reach is how far back the timeline begins.
	reach = 7 * 24 * time.Hour
	// entriesAtOnce keeps one request short. A longer journal is read over several.
	entriesAtOnce = 20_000
	// forgetAfter is how long, in real time, the timelines outlive their last reader.
	forgetAfter = 5 * time.Minute
	maxJournals = 16 // nodes, each in one language
)

var errEnough = errors.New("enough entries for one request")

// journals holds the timelines of the nodes that people look at, and nothing while nobody looks.
type journals struct {
	mu     sync.Mutex
	recent []*journal // the last to be asked for is last
	forget *time.Timer
}

func newJournals() *journals {
	all := &journals{}
	all.forget = time.AfterFunc(forgetAfter, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.recent = nil
	})
	return all
}

func (all *journals) of(node string, l words.Lang) *journal {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.forget.Reset(forgetAfter)
	j := newJournal(node, l)
	if i := slices.IndexFunc(all.recent, func(j *journal) bool { return j.node == node && j.lang.Tag == l.Tag }); i >= 0 {
		j = all.recent[i]
		all.recent = slices.Delete(all.recent, i, i+1)
	}
	all.recent, _ = keepNewest(all.recent, j, maxJournals)
	return j
}

// journal keeps one node's timeline for all clients. It reads on only when asked.
type journal struct {
	node   string
	lang   words.Lang
	turn   chan struct{} // a lock that a request can give up waiting for
	atOnce int           // entries

	timeline *timeline // nil until it is asked for
	position *pb.Position
	body     []byte // the timeline as JSON; nil if that has changed
}

func newJournal(node string, l words.Lang) *journal {
	return &journal{node: node, lang: l, turn: make(chan struct{}, 1), atOnce: entriesAtOnce}
}

// tagged is the timeline as JSON, and an entity tag that changes with it.
type tagged struct {
	body    []byte
	version string
}

func (j *journal) read(ctx context.Context, conn history.Journal) (_ tagged, err error) {
	if !wakeup.Send(ctx, j.turn, struct{}{}) {
		return tagged{}, ctx.Err()
	}
	defer func() { <-j.turn }()
	if err := j.readOn(ctx, conn); err != nil {
		return tagged{}, err
	}
	if j.body == nil {
		j.body, err = json.Marshal(j.timeline)
	}
	return tagged{j.body, fmt.Sprintf(`"%s-%d"`, j.position.GetStoreId(), j.position.GetSequence())}, err
}

func (j *journal) readOn(ctx context.Context, conn history.Journal) error {
	head, err := conn.Page(ctx, &pb.JournalRequest{After: j.position.GetSequence(), Limit: 1})
	if err != nil {
		return err
	}
	at := j.position.GetSequence()
	if j.timeline == nil || head.GetStoreId() != j.position.GetStoreId() || head.GetLast() < at || head.GetFirst() > at+1 {
		j.timeline, j.position, j.body = newTimeline(j.lang), &pb.Position{StoreId: head.GetStoreId()}, nil
	}
	if head.GetLast() == j.position.GetSequence() {
		return nil
	}
	j.body = nil
	if j.timeline.Since.IsZero() {
		if j.timeline.Since, err = begins(ctx, conn); err != nil {
			return err
		}
	}
	count := 0
	// The journal is indexed by real time.
	from := &pb.JournalRequest{After: j.position.GetSequence(), SinceMs: time.Now().Add(-reach).UnixMilli()}
	end, err := history.Scan(ctx, conn, from, func(e *pb.JournalEntry, _ uint64) error {
		if count++; count > j.atOnce {
			return errEnough
		}
		if bus.Advance(j.position, e) {
			j.timeline.add(e)
		}
		return nil
	})
	j.timeline.Partial = err != nil
	switch {
	case errors.Is(err, errEnough), count > 0 && err != nil && ctx.Err() != nil:
		return nil //nolint:nilerr // a slow source has still answered
	case err == nil:
		j.position.Sequence = end.GetSequence()
	}
	return err
}

// begins returns from when a timeline that is read now has every event; zero if the journal is empty.
func begins(ctx context.Context, conn history.Journal) (time.Time, error) {
	first, err := conn.Page(ctx, &pb.JournalRequest{Limit: 1})
	if err != nil || len(first.GetEntries()) == 0 {
		return time.Time{}, err
	}
	oldest := stamp.From(first.GetEntries()[0].GetFact().GetStamp()).Wall
	return status.Exact(slices.MaxFunc([]time.Time{oldest, time.Now().Add(-reach)}, time.Time.Compare)), nil
}
