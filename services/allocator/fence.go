package allocator

import (
	"cmp"
	"context"
	"time"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/deviceplugin"
)

// Time allowed for I/O, so on the real clock.
const (
	// callLimit is how long a call may wait for the bus. Its caller has given up by then.
	callLimit = 30 * time.Second
	// registerPatience lets an allocator that has just started reach kubelet before it answers a fence.
	registerPatience = 2 * time.Second
)

func (s *service) fence(ctx context.Context, req *pb.FenceRequest) (*pb.FenceResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	inCharge := s.inCharge(ctx)
	resp, err := askAfresh(ctx, s, func(step *shell.Step) (*pb.FenceResponse, error) { return s.ledger.Fence(step.Now(), req) })
	if err != nil {
		return nil, err
	}
	if !inCharge {
		resp.Free, resp.Unknown = false, cmp.Or(resp.GetUnknown(), words.Save("kubelet does not take its chips from this allocator"))
	}
	s.sh.Log.Info("fenced", "reset", req.GetResetId(), "chips", req.GetChips(), "free", resp.GetFree())
	return resp, nil
}

// inCharge reports whether all of kubelet's calls for chips come here, whatever the resource or the front. If not, a fence stops nothing.
func (s *service) inCharge(ctx context.Context) bool {
	if s.cfg.DryRun {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, registerPatience)
	defer cancel()
	_, ok := s.sockets.await(ctx, func(all []*deviceplugin.Socket) bool { return len(all) > 0 && deviceplugin.Check(all) == nil })
	return ok && firstServed(s.rivalSockets()) == ""
}

func (s *service) unfence(ctx context.Context, req *pb.UnfenceRequest) (*pb.UnfenceResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	return ask(ctx, s.sh, func(*shell.Step) (*pb.UnfenceResponse, error) {
		return &pb.UnfenceResponse{}, s.ledger.Unfence(req.GetResetId())
	})
}
