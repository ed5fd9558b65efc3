package core

import (
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	nodedigest "github.com/npuguard/npuguard/internal/model/digest"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
)

// digestWait is how long news that only the digest has waits for another write to take it along.
// It outlasts a short fault's showing, and the moment in which the services differ after a fault or a restart.
const digestWait = 3 * time.Second

// digestWrites paces the writes for the digest alone. Those leave every other entry as it is, UpdateTime too.
// So Volcano has nothing to miss, and they take no part of the second between two other writes.
type digestWrites struct {
	pace
	behind *stamp.Stamp // since when the ConfigMap has lacked news, with no write
	// From afar such a write first waits for a turn of its own, so that a fleet's make no queue for a fault's.
	queued, admitted bool
}

func (m *Machine) digestSource() nodedigest.Source {
	return nodedigest.Source{
		Health: m.health, Switches: m.switchVerdict(), Upgrader: m.upgrader, Resetter: m.resetter, Allocator: m.allocator,
		Hookrunner: m.peers[role.Hookrunner].GetHookrunner(), Doubts: m.offerDoubts(), PolicyHash: m.policyHash, DryRun: m.cfg.DryRun, Now: m.now,
	}
}

// addDigest gives it only the room that all else leaves, so that it never keeps a fault from being written.
func (m *Machine) addDigest(object *corev1.ConfigMap, updateTime int64) {
	delete(object.Data, deviceinfo.KeyDigest)
	content := deviceinfo.Object{Data: object.Data, Annotations: object.Annotations}
	m.digestSource().Put(content, updateTime, content.Spare(binaryBytes(object)))
	m.digests.behind, m.digests.admitted = nil, false
}

// tendDigest is for a ConfigMap that is otherwise up to date. It reports whether the digest is too.
func (m *Machine) tendDigest(updateTime int64) (current bool) {
	d := &m.digests
	if m.digestSource().ShownBy(m.target.content(), updateTime) {
		d.behind, d.admitted = nil, false
		return true
	}
	if d.behind == nil {
		d.behind = new(m.now)
	}
	if !m.reached(d.behind.Add(digestWait)) || !m.ready(&d.pace) || m.afar() && (!m.digestAdmitted() || !m.cleared()) {
		return false
	}
	r := Request{Kind: WriteConfigMap, ConfigMap: m.merge(deviceinfo.Object{})}
	if m.addDigest(r.ConfigMap, updateTime); m.afar() {
		r.Lapses, m.out.Changed = new(m.gate.until), true // a leader that was overtaken cannot save
	}
	d.busy = true
	report := m.target.reports
	m.ask(r, func(a Answer) {
		if a.Err == nil || errors.Is(a.Err, ErrChanged) {
			m.outdated(report)
			a.Err = nil
		} else {
			m.state.FailedWrites++
			m.out.Changed = true
		}
		m.done(&d.pace, a.Err)
	})
	return false
}

func (m *Machine) digestAdmitted() bool {
	if d := &m.digests; !d.admitted && !d.queued {
		d.queued = true
		m.ask(Request{Kind: AwaitTurn}, func(Answer) { d.queued, d.admitted = false, true })
	}
	return m.digests.admitted
}
