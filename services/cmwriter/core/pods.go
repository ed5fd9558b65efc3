package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// These Events tell a job's owner, who sees neither the Node nor the ConfigMap.

const (
	// maxCauses bounds what one pod is ever told. It allows two codes for each chip of the largest node.
	maxCauses = 32
	// shortFaultNews is how long after its end a fault may still be put to the pod that has the chip now.
	shortFaultNews = time.Minute
)

// job is a pod that holds chips.
type job struct {
	pod, uid string
	chips    []uint32
}

// jobs leaves out a pod whose UID is not known yet, as kubectl describe would not find its Events.
func (m *Machine) jobs() (jobs []job) {
	places := map[string]int{}
	for _, h := range m.allocator.GetUsage().GetHolders() {
		if h.GetUid() == "" {
			continue
		}
		i, known := places[h.GetUid()]
		if !known {
			i, jobs = len(jobs), append(jobs, job{pod: h.GetPod(), uid: h.GetUid()})
			places[h.GetUid()] = i
		}
		jobs[i].chips = append(jobs[i].chips, h.GetChip())
	}
	return jobs
}

func (m *Machine) announceToPods() {
	if m.cfg.DryRun {
		return
	}
	jobs := m.jobs()
	for _, j := range jobs {
		m.announceFaults(j)
		m.announceWaits(j)
	}
	if usage := m.allocator.GetUsage(); usage != nil && usage.GetUnknown() == "" {
		maps.DeleteFunc(m.state.ToldPods, func(uid string, _ *pb.CmwriterState_Told) bool {
			gone := !slices.ContainsFunc(jobs, func(j job) bool { return j.uid == uid })
			m.out.Changed = m.out.Changed || gone
			return gone
		})
	}
}

// announceFaults sends one Event for the chips that fail together and alike. A cause is a chip and a code, at whatever level.
func (m *Machine) announceFaults(j job) {
	node := answer.Node{Health: m.health, Policy: m.upgrader.GetPolicy(), Now: m.now.Wall}
	chips, causes := map[string][]string{}, map[string]string{}
	for _, id := range j.chips {
		h := m.asShown(npu.FindChip(m.health, id))
		if !h.GetUnhealthy() {
			continue
		}
		a := node.For(h)
		cause := fmt.Sprint("fault ", id, " ", cmp.Or(a.Code, string(a.Cause)))
		if !m.isNews(j, cause) {
			continue
		}
		if a.Cause == answer.Rule {
			a.Text += ", which puts it at " + h.GetLevel().Label()
		}
		a.Text = words.Titled(m.upgrader.GetGlossary(), a.Text, a.Code)
		chips[a.Text], causes[a.Text] = append(chips[a.Text], m.chipName(id)), cause
	}
	for _, text := range slices.Sorted(maps.Keys(chips)) {
		verb := "is"
		if len(chips[text]) > 1 {
			verb = "are"
		}
		m.tell(j, causes[text], "NPUFault", fmt.Sprintf("this pod's %s on %s %s unhealthy: %s", strings.Join(chips[text], ", "), m.cfg.Node, verb, text))
	}
}

// asShown adds the faults that are over and that the ConfigMap shows all the same, since a scheduler may move the pod for them.
func (m *Machine) asShown(h *pb.ChipHealth) *pb.ChipHealth {
	short := pick.All(h.GetEnded(), func(f *pb.Fault) bool {
		return f.GetUnhealthy() && m.state.ShownEpisode != nil && f.GetEpisode() > m.state.GetShownEpisode() &&
			m.now.Wall.Sub(time.UnixMilli(f.GetEndedMs())) < shortFaultNews
	})
	if len(short) == 0 || h.GetUnhealthy() {
		return h
	}
	h = proto.CloneOf(h)
	for _, f := range short {
		npu.AddFault(h, f)
	}
	return h
}

// announceWaits tells a pod that has only sound chips of a group, and so keeps it from being reset.
func (m *Machine) announceWaits(j job) {
	for _, d := range m.resetter.GetDrains() {
		own := pick.All(j.chips, func(id uint32) bool { return slices.Contains(d.GetGroup(), id) })
		// The verdict on the chip that leads may lag behind the drain. One that a person named need not be faulty.
		ordered := slices.ContainsFunc(m.resetter.GetOrders(), func(o *pb.OpenOrder) bool { return o.GetChip() == d.GetChip() })
		faulty := func(id uint32) bool {
			return id == d.GetChip() && !ordered || npu.FindChip(m.health, id).GetUnhealthy()
		}
		// The cause is the group, whichever of its chips leads. An eviction to come is news of its own.
		cause := fmt.Sprint("wait ", d.GetGroup(), evicts(d))
		if len(own) > 0 && !d.GetCheck() && !slices.ContainsFunc(own, faulty) && m.isNews(j, cause) {
			m.tell(j, cause, "NPUResetWaiting", fmt.Sprintf("%s on %s waits for a reset, which would take down this pod's %s. %s",
				m.chipName(d.GetChip()), m.cfg.Node, strings.Join(pick.Each(own, m.chipName), ", "), outlookOf(d, m.resetter.GetDrainMode())))
		}
	}
}

func evicts(d *pb.Drain) bool { return d.GetEvictMs() != 0 && !d.GetGivenUp() }

func outlookOf(d *pb.Drain, mode pb.DrainMode) string {
	at := func(ms int64) string { return time.UnixMilli(ms).UTC().Format(time.RFC3339) }
	switch {
	case evicts(d):
		return "This pod may be evicted from " + at(d.GetEvictMs()) + ", unless it has ended by then."
	case d.GetGivenUp():
		return "npuguard leaves this pod running, and has left the next step to a person."
	case mode == pb.DrainMode_DRAIN_MODE_EVICT:
		return "This pod may be evicted later, but no time is set."
	}
	return "npuguard leaves this pod running, and resets the chips once they are all free. From " + at(d.GetUntilMs()) + " the next step is a person's."
}

// isNews reports whether the pod has yet to be told of the cause, and takes it as told.
func (m *Machine) isNews(j job, cause string) bool {
	told, id := m.state.ToldPods[j.uid].GetCauses(), digest(cause)
	if len(told) >= maxCauses || slices.Contains(told, id) {
		return false
	}
	if m.state.ToldPods == nil {
		m.state.ToldPods = map[string]*pb.CmwriterState_Told{}
	}
	m.state.ToldPods[j.uid], m.out.Changed = &pb.CmwriterState_Told{Causes: append(told, id)}, true
	return true
}

func (m *Machine) tell(j job, cause, reason, message string) {
	m.enqueue(j.uid+" "+cause, &queued{
		Class: pb.EventClass_EVENT_CLASS_POD, Stamp: m.now.Proto(), Warning: true, Reason: reason, Message: message, Pod: j.pod, PodUid: j.uid,
	}, false)
}
