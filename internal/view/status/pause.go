package status

import (
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// PauseFrom converts the fleet's order; nil unless it is a pause.
func PauseFrom(l words.Lang, o *pb.FleetOrder) *Pause {
	if !o.GetPaused() {
		return nil
	}
	return new((&Node{Lang: l}).pause(&pb.ResetPause{Who: o.GetWho(), Why: o.GetWhy(), SinceMs: o.GetSinceMs(), UntilMs: o.GetUntilMs(), Fleet: true}))
}

func (n *Node) pause(p *pb.ResetPause) Pause {
	out := Pause{Who: p.GetWho(), Why: p.GetWhy(), Since: stamp.Millis(p.GetSinceMs()), Until: stamp.Millis(p.GetUntilMs()), Fleet: p.GetFleet()}
	if out.Text, out.Command = n.Lang.Because(out.By(n.Lang), out.Why), n.Command("resume"); out.Fleet {
		out.Command = "npuguard resume --all"
	}
	return out
}

// By says whose pause it is, such as "paused by ana".
func (p Pause) By(l words.Lang) string {
	if p.Fleet {
		return l.F("paused across the fleet by %s", p.Who)
	}
	return l.F("paused by %s", p.Who)
}

// notePauses leaves out one that has run out while the resetter was not there to say so.
func (n *Node) notePauses(s *pb.ResetterState) {
	all := s.GetPauses()
	if len(all) == 0 && s.GetPause() != nil { // a resetter that publishes only the one that ends last
		all = []*pb.ResetPause{s.GetPause()}
	}
	n.Resets.Pauses = []Pause{}
	untended := !n.Service(role.Resetter).running() || n.Digest != nil && n.Digest.Stale // so nobody takes back a pause that has run out
	for _, p := range List(all, n.pause) {
		if !p.Until.IsZero() && p.Until.Before(n.Time) && untended {
			continue
		}
		if n.Resets.Pauses = append(n.Resets.Pauses, p); p.Fleet == s.GetPause().GetFleet() {
			n.Resets.Pause = &p
		}
	}
}
