package cmwriter

import (
	"context"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// Call makes a request of a node's machine.
func (p Ports) Call(ctx context.Context, clk *clock.Clock, node string, r core.Request) (a core.Answer) {
	if r.Lapses != nil && clk.Now().Until(*r.Lapses) == 0 {
		return core.Answer{Err: core.ErrLapsed}
	}
	switch r.Kind {
	case core.WriteConfigMap:
		if p.file != nil {
			a.Err = p.file.write(r.ConfigMap)
		} else {
			a.Err = writeConfigMap(ctx, p.Kube, r.ConfigMap)
		}
	case core.SendEvent:
		if p.file != nil {
			p.file.log.Info("event", "type", r.Event.Type, "reason", r.Event.Reason, "message", r.Event.Message)
		} else {
			a.Err = SendEvent(ctx, p.Kube, r.Event)
		}
	case core.PatchNode: // the status accepts labels and annotations too, which makes mark and condition one write
		if a.Node, a.Err = p.Kube.Nodes().Patch(ctx, node, r.Patch, "status"); a.Err == nil {
			a.Node = core.TrimNode(a.Node) // the answer may have to wait for its loop
		}
	case core.AskNode:
		a.Presence, a.Err = p.Confirm(ctx)
	case core.AskClocks:
		a.Presence, _ = p.Probe(ctx) // an order for a node that does not answer still expires
		a.ServerTime, a.Err = p.Kube.Now(ctx)
	case core.SendCommand:
		a.Err = p.Send(ctx, r.Command)
	case core.AwaitTurn: // the cluster's cmwriter calls only when it has come
	case core.Pause:
		retry.Pause(ctx, r.Pause)
	}
	return a
}
