package cmwriter

import (
	"context"

	"github.com/npuguard/npuguard/internal/bus/sentry"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// service feeds one node's machine, and makes its requests.
type service struct {
	Ports
	name    string
	sh      *shell.Shell
	state   *pb.CmwriterState
	machine *core.Machine
	sentry  *sentry.Sentry // nil away from the node

	reread  wakeup.Signal
	awaited *awaitedWrite // the write that a reset waits for, if any
}

func newService(sh *shell.Shell, state *pb.CmwriterState, cfg core.Config, p Ports) *service {
	cfg.HasNode, cfg.Apart, cfg.TakesOrders = p.Node != nil, p.source != nil, p.file == nil
	s := &service{Ports: p, name: cfg.Node, sh: sh, state: state, machine: core.New(cfg, state, sh.Clock.Now()), reread: wakeup.New()}
	follow(sh, s.reread, p.ConfigMap, s.machine.ReadTarget)
	if cfg.Apart {
		follow(sh, nil, p.source, s.machine.ReadSource)
	}
	if cfg.HasNode {
		follow(sh, nil, p.Node, s.machine.ReadNode)
	}
	return s
}

// follow hands a watch's reports to the loop, and begins the watch anew at each signal.
func follow[T any](sh *shell.Shell, anew wakeup.Signal, watch Watch[T], take func(stamp.Stamp, T, error)) {
	sh.Go(func(ctx context.Context) error {
		Repeat(ctx, anew, 0, func(following context.Context) {
			watch(following, func(object T, err error) {
				_ = sh.Tell(ctx, func(step *shell.Step) { take(step.Now(), object, err) }) // fails only when the service stops
			})
		})
		return nil
	})
}

func (s *service) Fact(step *shell.Step, f *pb.Fact) { s.machine.Fact(step.Now(), step.Sequence(), f) }
func (s *service) Gap(*shell.Step)                   { s.machine.Gap() }
func (s *service) Save(to *pb.Snapshot)              { to.Body = &pb.Snapshot_Cmwriter{Cmwriter: s.state} }

func (s *service) Peer(step *shell.Step, peer *pb.Snapshot) {
	if s.machine.Peer(step.Now(), peer); s.sentry != nil && peer.GetUpgrader() != nil {
		s.sentry.SetVerdict(peer)
	}
}

func (s *service) Decide(step *shell.Step) []string {
	if s.sentry != nil {
		s.machine.SetVerdict(s.sentry.Health(), s.sentry.Doubts(step, s.sentry.Health()), s.sentry.Troubled())
		s.machine.SetSwitches(s.sentry.Switches)
		s.machine.SetDetecting(!s.sentry.Starting(step.Now()))
	} else {
		s.machine.SetDetecting(s.Detecting())
	}
	out := s.machine.Decide(step.Now(), step.StoreID())
	if out.Changed {
		step.Changed()
	}
	for _, f := range out.Facts {
		step.Publish(f)
		s.machine.Published(f.GetId())
	}
	for _, r := range out.Requests {
		s.begin(step, r)
	}
	step.Trace(out.Spans...)
	for _, note := range out.Notes {
		if note.Warning {
			s.sh.Log.Warn(note.Text, note.Details...)
		} else {
			s.sh.Log.Info(note.Text, note.Details...)
		}
	}
	if out.Reread {
		s.reread.Raise()
	}
	step.WakeAt(out.Wake...)
	s.tellResetter()
	return out.WaitingFor
}

// begin makes a request beside the loop once the step is on disk, and hands its answer back to the loop.
// On the node it does not wait for a disk that is stuck: what a crash then loses, the ConfigMap itself still tells.
func (s *service) begin(step *shell.Step, r core.Request) {
	step.Promptly(func() {
		s.sh.Go(func(ctx context.Context) error {
			answer := s.call(ctx, r)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return s.sh.Tell(ctx, func(step *shell.Step) { s.machine.Answer(step.Now(), r, answer) })
		})
	})
}

func (s *service) call(ctx context.Context, r core.Request) (a core.Answer) {
	if r.Lapses != nil && s.sh.Clock.Now().Until(*r.Lapses) == 0 {
		return core.Answer{Err: core.ErrLapsed}
	}
	if s.Admit != nil {
		if a.Err = s.Admit(ctx, r.Kind); a.Err != nil {
			return a
		}
	}
	switch r.Kind {
	case core.WriteConfigMap:
		if s.file != nil {
			a.Err = s.file.write(r.ConfigMap)
		} else {
			a.Err = writeConfigMap(ctx, s.Kube, r.ConfigMap)
		}
	case core.SendEvent:
		if s.file != nil {
			s.sh.Log.Info("event", "type", r.Event.Type, "reason", r.Event.Reason, "message", r.Event.Message)
		} else {
			a.Err = SendEvent(ctx, s.Kube, r.Event)
		}
	case core.PatchNode: // the status accepts labels and annotations too, which makes mark and condition one write
		a.Node, a.Err = s.Kube.Nodes().Patch(ctx, s.name, r.Patch, "status")
	case core.AskNode:
		a.Presence, a.Err = s.Confirm(ctx)
	case core.AskClocks:
		a.Presence, _ = s.Probe(ctx) // an order for a node that does not answer still expires
		a.ServerTime, a.Err = s.Kube.Now(ctx)
	case core.SendCommand:
		a.Err = s.Send(ctx, r.Command)
	case core.AwaitTurn: // which Admit has done
	case core.Pause:
		retry.Pause(ctx, r.Pause)
	}
	return a
}
