package cluster

import (
	"context"
	"errors"
	"fmt"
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

// trackSilence reports a node that we should write for and cannot hear, and then its return.
func (m *member) trackSilence(term context.Context, silent bool, heard time.Time) {
	switch {
	case silent && m.silence == nil:
		var lasting context.Context
		lasting, m.silence = context.WithCancelCause(term)
		m.cluster.running.Go(func() { m.reportSilence(term, lasting, heard) })
	case !silent && m.silence != nil:
		m.silence(nil)
		m.silence = nil
	}
}

func (m *member) reportSilence(term, lasting context.Context, heard time.Time) {
	if m.cluster.opts.Clock.Sleep(lasting, silenceGrace) != nil {
		return
	}
	m.log.Warn("the node is silent, so its ConfigMap is left as it was", "last_heard", heard)
	m.tell(lasting, heard, &pb.CmwriterState_Event{Warning: true, Reason: "NPUGuardSilent", Message: fmt.Sprintf(
		"npuguard on this node was last heard from at %s: %s may be out of date, and edits of it wait", heard.UTC().Format(time.RFC3339), deviceinfo.Name(m.name))})
	if <-lasting.Done(); term.Err() == nil && !errors.Is(context.Cause(lasting), errDeparted) {
		m.log.Info("the node is heard from again")
		m.tell(term, heard, &pb.CmwriterState_Event{Reason: "NPUGuardBack", Message: "npuguard on this node is heard from again"})
	}
}

// tell sends an Event beside the node's loop, which may be waiting for the node. Every leader gives it the same name.
func (m *member) tell(ctx context.Context, heard time.Time, e *pb.CmwriterState_Event) {
	c := m.cluster
	e.Name, e.Stamp = core.EventName(m.name, heard, e.Reason, e), c.opts.Clock.Now().Proto()
	for {
		// A node that has left the cluster stays at the hub, and is nobody's problem.
		if c.nodes.lacks(m.name) {
			return
		}
		sent := c.admit(ctx, core.SendEvent) == nil && cmwriter.SendEvent(ctx, c.kube, core.EventObject(m.name, "", e)) == nil
		if sent || c.opts.Clock.Sleep(ctx, resendEvery) != nil {
			return
		}
	}
}
