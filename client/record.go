package client

import (
	"context"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Record returns one page of the node's record, which outlives the journal: escalations, releases, resets, hooks,
// commands, and each chip's faults by day. An empty request asks for the oldest entries of all.
//
// While the answer has More, ask again with After set to the serial of its last entry. Its WholeSinceMs says from
// when nothing of what was asked for is lacking.
func (c *Client) Record(ctx context.Context, req *pb.RecordRequest) (*pb.RecordResponse, error) {
	resp, err := c.conn.Record(ctx, req)
	return resp, c.explain(err)
}
