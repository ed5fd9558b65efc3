package cmwriter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// answerTimeout is how long, in real time, the upgrader may take to say that it is there.
	answerTimeout = 10 * time.Second
	// answerLife is how long a node's answer allows a write, and so how stale a write can be at most.
	answerLife = 5 * time.Second
)

var (
	// ErrNoUpgrader means that nobody on the node vouches for its health.
	ErrNoUpgrader = errors.New("the upgrader does not answer")
	errBehind     = errors.New("the node's newest state has not arrived")
	errLapsed     = errors.New("the node's answer is too old to allow a write")
)

// gate keeps a new UpdateTime off old news. The node is asked before a heartbeat, and before every write or order from afar.
type gate struct {
	pace
	answer *pb.Presence // good for one write
	until  stamp.Stamp
	// report is the ConfigMap's when the question was put. A write replaces no later version, so it
	// cannot follow one by a cmwriter that started on the node after the answer.
	report uint64
	// ceded is the last report of a ConfigMap from the node's own cmwriter after which that one was found gone.
	ceded uint64
}

// inCharge keeps the cluster's cmwriter from acting on a ConfigMap and a Node that the node's own may still be looking after.
func (s *service) inCharge(step *shell.Step) bool {
	writer := deviceinfo.Writer(s.target.content().Annotations[deviceinfo.AnnotationWriter])
	if s.kind == deviceinfo.WriterNode || writer != deviceinfo.WriterNode {
		return true
	}
	if s.gate.ceded != s.target.reports && s.cleared(step) {
		s.gate.ceded = s.target.reports
	}
	return s.gate.ceded == s.target.reports
}

// mayOrder reports whether a command or an adoption may be given now. One for a node that is away would
// wait in the saved state, and could outlive its cause. So the cause waits in the ConfigMap instead.
func (s *service) mayOrder(step *shell.Step) bool {
	return s.kind == deviceinfo.WriterNode || s.cleared(step)
}

// cleared reports whether a write may begin now. If not, it asks the node.
func (s *service) cleared(step *shell.Step) bool {
	g := &s.gate
	if g.answer != nil {
		behind := slices.ContainsFunc(g.answer.GetServices(), s.lacksSnapshot)
		valid := g.report == s.target.reports && !reached(step, g.until)
		if valid && behind {
			return false
		}
		if g.answer = nil; valid {
			g.done(step, 0, nil, s.sh.Log, "confirm the health")
			return true
		}
		if behind {
			g.done(step, 0, errBehind, s.sh.Log, "confirm the health")
		}
	}
	if !g.ready(step) {
		return false
	}
	g.busy, g.report = true, s.target.reports
	var answer *pb.Presence
	s.request(step, func(ctx context.Context) (err error) {
		answer, err = s.confirm(ctx)
		return err
	}, func(step *shell.Step, err error) {
		if err != nil {
			g.done(step, 0, err, s.sh.Log, "confirm the health")
			return
		}
		g.busy, g.answer, g.until = false, answer, step.Now().Add(answerLife)
	})
	return false
}

// lacksSnapshot reports whether a service that the ConfigMap depends on has saved something that we have not seen.
func (s *service) lacksSnapshot(told *pb.Presence_Service) bool {
	source := role.Role(told.GetSource())
	have := s.peers[source]
	return (source == role.Upgrader || source == role.Resetter) && told.GetEpoch() != "" &&
		(have.GetEpoch() != told.GetEpoch() || have.GetRevision() < told.GetRevision())
}

// askUpgrader confirms the health on the node itself, where no snapshot is late.
func askUpgrader(conn *bus.Conn) func(context.Context) (*pb.Presence, error) {
	return func(ctx context.Context) (*pb.Presence, error) {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		if _, err := bus.Status(role.Upgrader).Ask(ctx, conn, &pb.StatusRequest{}); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoUpgrader, err)
		}
		return &pb.Presence{}, nil
	}
}
