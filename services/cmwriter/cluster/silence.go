package cluster

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// silenceGrace lets a bus restart, and nodes find a hub that was down, without a report.
const silenceGrace = 10 * time.Second

// resendEvery is the pause after a report that Kubernetes did not take.
const resendEvery = 8 * time.Second

// silence is a spell in which a node is not heard from.
type silence struct {
	heard    time.Time
	end      context.CancelFunc // of its report
	reported atomic.Bool
}

// trackSilence reports a node that we should write for and cannot hear, and then its return.
func (m *member) trackSilence(term context.Context, silent bool, heard time.Time) {
	switch s, clk := m.silence, m.cluster.opts.Clock; {
	case silent && s == nil:
		lasting, end := context.WithCancel(term)
		s = &silence{heard: heard, end: end}
		m.silence = s
		at(lasting, clk, clk.Now().Add(silenceGrace), func() { m.cluster.tasks.start(func() { m.reportSilence(lasting, s) }) })
	case !silent && s != nil:
		s.end()
		if m.silence = nil; s.reported.Swap(true) {
			m.log.Info("the node is heard from again")
			m.tell(term, s.heard, &pb.CmwriterState_Event{Reason: "NPUGuardBack", Message: "npuguard on this node is heard from again"})
		}
	}
}

func (m *member) reportSilence(lasting context.Context, s *silence) {
	if s.reported.Swap(true) {
		return // it has just ended
	}
	m.log.Warn("the node is silent, so its ConfigMap is left as it was", "last_heard", s.heard)
	m.tell(lasting, s.heard, &pb.CmwriterState_Event{Warning: true, Reason: "NPUGuardSilent", Message: fmt.Sprintf(
		"npuguard on this node was last heard from at %s: %s may be out of date, and edits of it wait", s.heard.UTC().Format(time.RFC3339), deviceinfo.Name(m.name))})
}

// tell has an Event sent beside the node's loop, which may be waiting for the node. Every leader gives it the same name.
func (m *member) tell(ctx context.Context, heard time.Time, e *pb.CmwriterState_Event) {
	e.Name, e.Stamp = core.EventName(m.name, heard, e.Reason, e), m.cluster.opts.Clock.Now().Proto()
	m.keepTelling(ctx, e)
}

func (m *member) keepTelling(ctx context.Context, e *pb.CmwriterState_Event) {
	c := m.cluster
	// A node that has left the cluster stays at the hub, and is nobody's problem.
	if c.nodes.lacks(m.name) {
		return
	}
	c.turns.ask(ctx, laneExtras, func(done func()) {
		defer done()
		if !c.election.Leading() || cmwriter.SendEvent(ctx, c.kube, core.EventObject(m.name, "", e)) != nil {
			at(ctx, c.opts.Clock, c.opts.Clock.Now().Add(resendEvery), func() { m.keepTelling(ctx, e) })
		}
	})
}
