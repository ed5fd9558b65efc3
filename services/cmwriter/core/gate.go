package core

import (
	"errors"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// answerLife is how long a node's answer allows a write, and so how stale a write can be at most.
const answerLife = 5 * time.Second

var errBehind = errors.New("the node's newest state has not arrived")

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
func (m *Machine) inCharge() bool {
	if !m.afar() || deviceinfo.Writer(m.target.content().Annotations[deviceinfo.AnnotationWriter]) != deviceinfo.WriterNode {
		return true
	}
	if m.gate.ceded != m.target.reports && m.cleared() {
		m.gate.ceded = m.target.reports
	}
	return m.gate.ceded == m.target.reports
}

// mayOrder reports whether a command or an adoption may be given now. One for a node that is away would
// wait in the saved state, and could outlive its cause. So the cause waits in the ConfigMap instead.
func (m *Machine) mayOrder() bool { return !m.afar() || m.cleared() }

// cleared reports whether a write may begin now. If not, it asks the node.
func (m *Machine) cleared() bool {
	g := &m.gate
	if g.answer != nil {
		behind := slices.ContainsFunc(g.answer.GetServices(), m.lacksSnapshot)
		valid := g.report == m.target.reports && !m.reached(g.until)
		if valid && behind {
			return false
		}
		if g.answer = nil; valid {
			m.done(&g.pace, nil)
			return true
		}
		if behind {
			m.done(&g.pace, errBehind)
		}
	}
	if !m.ready(&g.pace) {
		return false
	}
	g.busy, g.report = true, m.target.reports
	m.ask(Request{Kind: AskNode}, func(a Answer) {
		if a.Err != nil {
			m.done(&g.pace, a.Err)
			return
		}
		g.busy, g.answer, g.until = false, a.Presence, m.now.Add(answerLife)
	})
	return false
}

// lacksSnapshot reports whether a service that the ConfigMap depends on has saved something that we have not seen.
func (m *Machine) lacksSnapshot(told *pb.Presence_Service) bool {
	source := role.Role(told.GetSource())
	have := m.peers[source]
	return (source == role.Upgrader || source == role.Resetter) && told.GetEpoch() != "" &&
		(have.GetEpoch() != told.GetEpoch() || have.GetRevision() < told.GetRevision())
}
