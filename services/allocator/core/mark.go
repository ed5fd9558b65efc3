package core

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
)

// A pod that has had its turn is marked in its predicate-time. Whoever writes back an older copy of the pod undoes that.

// keepTurn must see each version of a pod before it is booked. It takes one that has lost its mark out of the line
// again, or the next pod would be given its chips. The books are saved, so this holds across a restart.
func (l *Ledger) keepTurn(pod *Pod, hadTurn bool) {
	old := l.pod(pod.GetName())
	hadTurn = hadTurn || old.GetUid() == pod.GetUid() && len(old.GetChosen()) > 0 && old.Queued == nil
	if hadTurn && pod.Queued != nil {
		pod.Queued = nil
		l.PassOver(pod) // for a list that does not go through the books
		l.unmarked = append(l.unmarked, pod)
	}
}

func (l *Ledger) forgetUnmarked(name string) {
	l.unmarked = slices.DeleteFunc(l.unmarked, func(p *Pod) bool { return p.GetName() == name })
}

// Unmarked returns the pods whose mark must be written again. One that is seen without it once more is a new pointer.
func (l *Ledger) Unmarked() []*Pod {
	return pick.All(l.unmarked, func(*Pod) bool { return l.cfg.Volcano && l.apiLive })
}
