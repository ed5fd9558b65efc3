package page

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/view/history"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// reach is how far back the timeline begins.
	reach = 7 * 24 * time.Hour
	// entriesAtOnce keeps one request short. A longer journal is read over several.
	entriesAtOnce = 20_000
	// forgetAfter is how long, in real time, the timeline outlives its last reader.
	forgetAfter = 5 * time.Minute
)

var errEnough = errors.New("enough entries for one request")

// journal keeps one timeline for all clients. It reads on only when asked, and holds nothing while nobody looks.
type journal struct {
	turn   chan struct{} // a lock that a request can give up waiting for
	forget *time.Timer
	atOnce int // entries

	timeline *timeline // nil until it is asked for
	position *pb.Position
	body     []byte // the timeline as JSON; nil if that has changed
}

func newJournal() *journal {
	j := &journal{turn: make(chan struct{}, 1), atOnce: entriesAtOnce}
	j.forget = time.AfterFunc(forgetAfter, func() {
		j.turn <- struct{}{}
		j.timeline, j.body = nil, nil
		<-j.turn
	})
	return j
}

// tagged is the timeline as JSON, and an entity tag that changes with it.
type tagged struct {
	body    []byte
	version string
}

func (j *journal) read(ctx context.Context, conn *bus.Conn) (_ tagged, err error) {
	if !wakeup.Send(ctx, j.turn, struct{}{}) {
		return tagged{}, ctx.Err()
	}
	defer func() { <-j.turn }()
	j.forget.Reset(forgetAfter)
	if err := j.readOn(ctx, conn); err != nil {
		return tagged{}, err
	}
	if j.body == nil {
		j.body, err = json.Marshal(j.timeline)
	}
	return tagged{j.body, fmt.Sprintf(`"%s-%d"`, j.position.GetStoreId(), j.position.GetSequence())}, err
}

func (j *journal) readOn(ctx context.Context, conn *bus.Conn) error {
	head, err := conn.Page(ctx, &pb.JournalRequest{After: j.position.GetSequence(), Limit: 1})
	if err != nil {
		return err
	}
	if j.timeline == nil || head.GetStoreId() != j.position.GetStoreId() || head.GetLast() < j.position.GetSequence() {
		j.timeline, j.position, j.body = newTimeline(), &pb.Position{StoreId: head.GetStoreId()}, nil
	}
	if head.GetLast() == j.position.GetSequence() {
		return nil
	}
	j.body = nil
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
	case errors.Is(err, errEnough):
		return nil
	case err == nil:
		j.position.Sequence = end.GetSequence()
	}
	return err
}
