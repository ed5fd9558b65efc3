package cmwriter

import (
	"context"
	"errors"

	"github.com/npuguard/npuguard/internal/bus/shell"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

var errSuperseded = errors.New("another reset has begun")

// awaitedWrite is a call of the resetter's that has yet to be answered.
type awaitedWrite struct {
	reset string
	reply chan<- error // has room for the one answer
}

// awaitWrite serves the resetter's call. There is one reset at a time, so a call ends any before it.
func (s *service) awaitWrite(ctx context.Context, req *pb.AwaitWriteRequest) (*pb.AwaitWriteResponse, error) {
	reply := make(chan error, 1)
	err := s.sh.Tell(ctx, func(*shell.Step) {
		s.answerAwaited(errSuperseded)
		s.awaited = &awaitedWrite{reset: req.GetResetId(), reply: reply}
	})
	if err == nil {
		select {
		case err = <-reply:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return &pb.AwaitWriteResponse{}, err
}

// tellResetter answers as soon as the ConfigMap shows the reset, or is known not to be written.
func (s *service) tellResetter() {
	if s.awaited == nil {
		return
	}
	if shown, err := s.machine.ShowsReset(s.awaited.reset); shown || err != nil {
		s.answerAwaited(err)
	}
}

func (s *service) answerAwaited(err error) {
	if s.awaited != nil {
		s.awaited.reply <- err
		s.awaited = nil
	}
}
