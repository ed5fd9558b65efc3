package bus

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// PageEntries is the most entries that a page of a journal has.
const PageEntries = 1000

const maxFilter = 128

// Stored is a message of a stream.
type Stored struct {
	*nats.Msg
	Stream   string
	Origin   string // the subject on which it was stored
	Sequence uint64
	At       time.Time // by the server's clock
}

// AsStored reads what the server adds when it republishes a message or answers a direct get. The
// sequence is 0 on any other. The server's headers come after any of the same name that the publisher set.
func AsStored(msg *nats.Msg) Stored {
	last := func(key string) string {
		if values := msg.Header.Values(key); len(values) > 0 {
			return values[len(values)-1]
		}
		return ""
	}
	s := Stored{Msg: msg, Stream: last(nats.JSStream), Origin: last(nats.JSSubject)}
	s.Sequence, _ = strconv.ParseUint(last(nats.JSSequence), 10, 64)
	s.At, _ = time.Parse(time.RFC3339Nano, last(nats.JSTimeStamp))
	return s
}

// Batch is a request for JetStream's batched direct get, which leaves no consumer behind.
type Batch struct {
	From     uint64     `json:"seq,omitempty"`
	Since    *time.Time `json:"start_time,omitempty"`
	Subject  string     `json:"next_by_subj,omitempty"`
	LastOf   []string   `json:"multi_last,omitempty"` // in place of Subject: only the last message of each subject that matches
	Entries  int        `json:"batch"`
	MaxBytes int        `json:"max_bytes"`
}

// PageBatch returns the batch that reads a page of the node's journal. It has a subject only if the request has a filter.
func PageBatch(node string, req *pb.JournalRequest) (Batch, error) {
	b := Batch{From: req.GetAfter() + 1, Entries: PageEntries}
	if limit := req.GetLimit(); limit > 0 && limit < PageEntries {
		b.Entries = int(limit)
	}
	if req.GetAfter() == 0 && req.GetSinceMs() != 0 {
		b.From, b.Since = 0, new(time.UnixMilli(req.GetSinceMs()))
	}
	if filter := req.GetFilter(); filter != "" {
		b.Subject = Subject(JournalIngest, node, filter)
		emptyToken, afterAll := strings.Contains(b.Subject+".", ".."), strings.Contains(b.Subject, ".>.")
		if len(filter) > maxFilter || emptyToken || afterAll || strings.ContainsAny(filter, " \t\n\f\r") {
			return b, fmt.Errorf("%.40q is not a subject filter, such as reset.>", filter)
		}
	}
	return b, nil
}

// Read asks on the subject of a stream's direct get, and returns the whole batch or an error.
//
// orbit.go's GetBatch cannot take its place. That ends without an error when its time is up, so a part
// would pass for the whole. It also believes the first header of a name, so one node could pass for another.
func (b Batch) Read(ctx context.Context, nc *nats.Conn, subject string) ([]Stored, error) {
	body, err := json.Marshal(b)
	if err != nil {
		return nil, err
	}
	answers := make(chan *nats.Msg, b.Entries+1)
	sub, err := nc.ChanSubscribe(nc.NewInbox(), answers)
	if err != nil {
		return nil, err
	}
	defer func() { _ = sub.Unsubscribe() }()
	if err := nc.PublishRequest(subject, sub.Subject, body); err != nil {
		return nil, err
	}
	var page []Stored
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case msg := <-answers:
			switch s, status := AsStored(msg), msg.Header.Get("Status"); {
			case s.Sequence != 0:
				page = append(page, s)
			case status == "204", status == "404": // end of batch; nothing to read
				return page, nil
			case status != "":
				return nil, fmt.Errorf("read from %s: %s %s", subject, status, msg.Header.Get("Description"))
			}
		}
	}
}
