package client

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxPosition is far above the 400 bytes of text that a position takes.
const maxPosition = 16 << 10

// Position is a place in a node's journal, between two facts. The zero value is the start: before
// the oldest fact that is kept. A Position never changes, and is saved as a short line of text.
type Position struct {
	_  [0]func() // two that name the same place need not be equal, so == is ruled out
	at *pb.Position
}

// End returns the position after the newest fact. Subscribe from it to get only what happens from now on.
func (c *Client) End(ctx context.Context) (Position, error) {
	page, err := c.conn.Page(ctx, &pb.JournalRequest{Limit: 1})
	if err != nil {
		return Position{}, c.explain(err)
	}
	return Position{at: &pb.Position{StoreId: page.GetStoreId(), Sequence: page.GetLast()}}, nil
}

// MarshalText never fails. The start is the empty text. Later versions will read what this one writes.
func (p Position) MarshalText() ([]byte, error) {
	data, err := proto.Marshal(p.at)
	return base64.RawURLEncoding.AppendEncode(nil, data), err
}

// UnmarshalText reads what [Position.MarshalText] wrote, with or without a line end.
func (p *Position) UnmarshalText(text []byte) error {
	if len(text) > maxPosition {
		return fmt.Errorf("%d bytes are too many for a position", len(text))
	}
	at := &pb.Position{}
	data, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err == nil {
		err = proto.Unmarshal(data, at)
	}
	if err == nil && len(data) > 0 && at.GetStoreId() == "" {
		err = errors.New("it names no journal")
	}
	if err != nil {
		return fmt.Errorf("%.40q is not a position: %w", text, err)
	}
	p.at = at
	return nil
}

// cursor returns a copy that may be moved.
func (p Position) cursor() *pb.Position {
	if p.at == nil {
		return &pb.Position{}
	}
	return proto.CloneOf(p.at)
}

func (p Position) isStart() bool { return p.at.GetStoreId() == "" }
