package bus

import (
	"context"
	"errors"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// ErrNoRecord means that the bus is of a release that kept no record.
var ErrNoRecord = errors.New("the bus keeps no record, only its journal: upgrade it")

// Record returns one page of the record. Before a first page it asks whether there is one, as the call would only time out.
func (c *Conn) Record(ctx context.Context, req *pb.RecordRequest) (*pb.RecordResponse, error) {
	if req.GetAfter() == 0 {
		switch head, err := c.Page(ctx, &pb.JournalRequest{Limit: 1}); {
		case errors.As(err, new(RemoteError)): // a bus without a store refuses its journal, and still has its record
		case err != nil:
			return nil, err
		case !head.GetKeepsRecord():
			return nil, ErrNoRecord
		}
	}
	return Record.AskWithin(ctx, c, req, ioTimeout)
}
