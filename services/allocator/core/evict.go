package core

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	annotationEvict  = "npuguard.io/evict"
	annotationMirror = "kubernetes.io/config.mirror"
	// labelRescheduling tells Huawei's scheduler plugin what to do with a job that holds a faulty chip.
	labelRescheduling = "fault-scheduling"

	// stuckAfter is how long a pod may outlive its grace period before it is no longer expected to go.
	stuckAfter = 2 * time.Minute
)

// Why a request to evict is refused, beside [ErrLate].
var (
	ErrShadow  = errors.New("the allocator is in a dry run, and evicts nobody")
	ErrNotHeld = errors.New("the allocator does not hold that group for an eviction")
)

// Tenant is a pod of this node, as the API server has just shown it.
type Tenant struct {
	Name, UID           string // the name is `namespace/name`
	Labels, Annotations map[string]string
	Controller          string // the kind of its controller, if it has one
	Pending, Ready      bool
	Ended               bool
	Leaving             bool // it is being deleted
	// Grace is how long it may run on once it is evicted. If it is leaving, it is what is left of that, or less than nothing.
	Grace time.Duration
}

// MayEvict says why no pod may be evicted for the request now, if none may. Without the
// hold, the pod that takes an evicted one's place could get the same chips.
func (l *Ledger) MayEvict(now stamp.Stamp, req *pb.EvictRequest) error {
	switch {
	case l.cfg.Shadow:
		return ErrShadow
	case now.Until(stamp.From(req.GetDeadline())) == 0:
		return ErrLate
	case l.drainOf(now, req.GetGroup()) == nil:
		return ErrNotHeld
	}
	return nil
}

// drainOf returns the drain that holds just these chips and is to evict their pods, or nil.
func (l *Ledger) drainOf(now stamp.Stamp, group []uint32) *pb.Drain {
	if len(group) == 0 {
		return nil
	}
	group = slices.Sorted(slices.Values(group))
	return offer.Hold(pick.All(l.drains, func(d *pb.Drain) bool {
		return d.GetEvictMs() != 0 && slices.Equal(group, slices.Sorted(slices.Values(d.GetGroup())))
	}), group[0], now)
}

// Evictees returns the pods whose eviction would free the whole group, or else what stands in the way, and never both.
// A pod that is on its way out is among neither. The answer is as fresh as the last [Ledger.Listed].
func (l *Ledger) Evictees(now stamp.Stamp, req *pb.EvictRequest, tenants []Tenant) (evictees []Tenant, obstacles []*pb.EvictionObstacle) {
	usage := l.currentUsage()
	switch {
	case usage.GetUnknown() != "":
		return nil, []*pb.EvictionObstacle{{Detail: words.Save("it is not known who holds the group: %v", usage.GetUnknown())}}
	case !l.apiLive:
		return nil, []*pb.EvictionObstacle{{Detail: words.Save("it is not known who holds the group: the allocator cannot watch this node's pods")}}
	}
	onGroup := pick.All(usage.GetHolders(), func(h *pb.Holder) bool { return slices.Contains(req.GetGroup(), h.GetChip()) })
	until := l.drainOf(now, req.GetGroup()).GetUntilMs()
	for _, name := range pick.Distinct(pick.Each(onGroup, (*pb.Holder).GetPod)) {
		t := pick.First(tenants, func(t Tenant) bool { return t.Name == name })
		var why string
		switch {
		case name == "":
			why = words.Save("a chip of the group has just been given to a pod that kubelet does not name yet")
		case !l.isHolder(t):
			why = words.Save("kubelet lists it, but the API server does not show that pod")
		case t.Ended:
			continue
		case t.Leaving && t.Grace < -stuckAfter:
			why = words.Save("it is being deleted, and has outlived its grace period: see on the node why its processes do not end")
		case until != 0 && now.Wall.Add(t.Grace).UnixMilli() > until:
			why = words.Save("its grace period would outlast the hold, which is limited by --reset-hold-limit and by a command's --wait-limit")
		case t.Leaving:
			continue
		default:
			why = exemption(t, l.holdsFaulty(usage, name, req.GetFaulty()))
		}
		if why == "" {
			evictees = append(evictees, t)
		} else {
			obstacles = append(obstacles, &pb.EvictionObstacle{Pod: name, Detail: why})
		}
	}
	if len(obstacles) > 0 {
		return nil, obstacles
	}
	return evictees, nil
}

// isHolder reports whether the tenant is the very pod that the books know by its name. Job controllers use names again.
func (l *Ledger) isHolder(t Tenant) bool {
	uids := pick.Each(l.holdingsOf(t.Name), (*holding).GetUid)
	if p := l.pod(t.Name); p != nil {
		uids = append(uids, p.GetUid())
	}
	return t.UID != "" && slices.Equal(pick.Distinct(uids), []string{t.UID})
}

// holdsFaulty looks outside the group too, since Volcano moves a job for any unhealthy chip.
func (l *Ledger) holdsFaulty(usage *pb.Usage, pod string, faulty []uint32) bool {
	return slices.ContainsFunc(usage.GetHolders(), func(h *pb.Holder) bool {
		return h.GetPod() == pod && (slices.Contains(faulty, h.GetChip()) || l.chip(h.GetChip()).GetUnhealthy())
	})
}

// exemption says why a pod is left alone, or nothing if it may be evicted.
func exemption(t Tenant, holdsFaulty bool) string {
	_, static := t.Annotations[annotationMirror]
	rescheduling, labelled := t.Labels[labelRescheduling]
	switch {
	case static:
		return words.Save("it is a static pod: take its manifest off the node")
	case t.Controller == "DaemonSet":
		return words.Save("it belongs to a DaemonSet: delete it yourself")
	case t.Annotations[annotationEvict] == "never":
		return fmt.Sprintf(`it is annotated %s: "never"`, annotationEvict)
	case !labelled || !holdsFaulty:
		return ""
	case rescheduling == "off" || rescheduling == "":
		return words.Save("it holds a faulty chip, and its label %s=%s asks that no fault move it: delete it yourself", labelRescheduling, rescheduling)
	}
	return words.Save("it holds a faulty chip, and its label %s=%s leaves it to Volcano", labelRescheduling, rescheduling)
}
