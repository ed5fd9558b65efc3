package hub

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
)

// StateTail is a tail of the state stream that a test steps by hand.
type StateTail struct {
	tail   tail
	Breaks int
}

func NewStateTail(c *Client) *StateTail {
	s := &StateTail{}
	s.tail = tail{client: c, stream: stateStream, visit: func(bus.Stored) {}, reached: func(*jetstream.StreamInfo) {}}
	s.tail.begin = func(_ *jetstream.StreamInfo, afterBreak bool) error {
		if afterBreak {
			s.Breaks++
		}
		return nil
	}
	return s
}

func (s *StateTail) CatchUp(ctx context.Context) error { return s.tail.catchUp(ctx, nil) }

// LoseOne leaves the tail as if it had read one more message, which the hub has lost.
func (s *StateTail) LoseOne() { s.tail.at++ }
