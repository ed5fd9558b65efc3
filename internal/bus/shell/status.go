package shell

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/host/version"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Real time, since they bound and pace I/O.
const (
	// SettleLimit is how long a status call waits for the service to settle.
	SettleLimit = 5 * time.Second
	settlePause = 10 * time.Millisecond
)

// These complete "the detector ...".
var (
	errCannotSave = errors.New(words.Save("cannot save what it knows"))
	errBehind     = errors.New(words.Save("is behind with its work"))
)

// Gatherer is a [Service] that learns things beside the loop.
type Gatherer interface {
	// Gather returns once the loop has committed what was known when it was called. It is called off the loop.
	Gather(context.Context) error
}

func (sh *Shell) status(ctx context.Context, req *pb.StatusRequest) (*pb.StatusResponse, error) {
	status := &pb.StatusResponse{}
	if req.GetSettled() {
		if !sh.Current() {
			return nil, errCannotSave
		}
		if status = sh.settle(ctx, req.GetAfter()); status == nil {
			return nil, errBehind
		}
	}
	status.WaitingFor, status.Version, status.Pid = sh.waitingFor(), version.String(), int32(os.Getpid())
	return status, nil
}

// settle says how far the service has come, once it has read the given fact and committed. It returns nil if that takes too long.
func (sh *Shell) settle(ctx context.Context, after *pb.Position_Seen) *pb.StatusResponse {
	ctx, cancel := context.WithTimeout(ctx, SettleLimit)
	defer cancel()
	if sh.gatherer != nil && sh.gatherer.Gather(ctx) != nil {
		return nil
	}
	for ; ; time.Sleep(settlePause) {
		var reached *pb.StatusResponse
		if sh.Do(ctx, func(step *Step) {
			if step.hasRead(after) {
				reached = &pb.StatusResponse{LastFact: &pb.Position_Seen{Source: string(step.role), Epoch: sh.Epoch, Serial: step.serial}}
				step.After(func() { reached.Revision = step.revision })
			}
		}) != nil {
			return nil
		}
		if reached != nil {
			return reached
		}
	}
}

func (s *Step) hasRead(fact *pb.Position_Seen) bool {
	return fact.GetSerial() == 0 || slices.ContainsFunc(s.position.GetSeen(), func(seen *pb.Position_Seen) bool {
		return seen.GetSource() == fact.GetSource() && seen.GetEpoch() == fact.GetEpoch() && seen.GetSerial() >= fact.GetSerial()
	})
}

// Current reports whether the service has caught up with the bus, and has no write that is stuck.
func (sh *Shell) Current() bool { return sh.current.Load() }

func (sh *Shell) waitingFor() []string {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	return sh.waiting
}

func (sh *Shell) setWaiting(waits []string) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if !slices.Equal(waits, sh.waiting) {
		sh.Log.Debug("readiness changed", "waiting_for", waits)
		sh.waiting = waits
	}
}
