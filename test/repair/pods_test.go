package repair_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	allocator "github.com/npuguard/npuguard/services/allocator/core"
	resetter "github.com/npuguard/npuguard/services/resetter/core"
)

// grace is how long an evicted pod takes to go.
const grace = 30 * time.Second

// ending is why a pod has ended.
type ending string

const (
	finished   ending = "finished"
	byFault    ending = "fault"
	byEviction ending = "eviction"
	byPerson   ending = "person"
	byReboot   ending = "reboot"
)

// cluster plays the scheduler, kubelet and the API server.
type cluster struct {
	pods  []*pod
	made  int
	ended func(*pod, ending)
}

type pod struct {
	name      string
	chips     []uint32
	began     time.Duration
	protected bool // from eviction
	leaving   bool
}

func (c *cluster) podOn(chip uint32) *pod {
	return pick.First(c.pods, func(p *pod) bool { return slices.Contains(p.chips, chip) })
}

// onOffer returns the chips that a new pod may get.
func (n *node) onOffer() (free []uint32) {
	if n.off {
		return nil
	}
	devices := n.ledger.Devices()
	return pick.All(n.ids(), func(id uint32) bool {
		device := pick.First(devices, func(d allocator.Device) bool { return d.Name == n.inventory.GetChips()[id].GetName() }) // an absent chip moves to the end
		return device.Healthy && n.podOn(id) == nil && n.ledger.Refusal([]unit.ID{unit.ID(id)}) == nil
	})
}

// launch starts a pod on chips that are on offer.
func (n *node) launch(chips []uint32, lasts time.Duration, protected bool) {
	if _, err := n.ledger.Grant(n.now, pick.As[unit.ID](chips)); err != nil {
		panic(err)
	}
	n.made++
	p := &pod{name: fmt.Sprint("jobs/pod-", n.made), chips: chips, began: n.age, protected: protected}
	n.pods = append(n.pods, p)
	n.showPods()
	if lasts != never {
		n.after(lasts, func() { n.end(p, finished) })
	}
}

func (n *node) end(p *pod, why ending) {
	if i := slices.Index(n.pods, p); i >= 0 {
		n.pods = slices.Delete(n.pods, i, i+1)
		if n.showPods(); n.ended != nil {
			n.ended(p, why)
		}
	}
}

func (n *node) showPods() {
	listing := allocator.Listing{}
	n.ledger.SetPods(pick.Each(n.pods, func(p *pod) *allocator.Pod {
		listing[p.name] = pick.As[unit.ID](p.chips)
		return &allocator.Pod{Name: p.name, Uid: p.name, Asks: uint32(len(p.chips)), Admitted: true, Leaving: p.leaving}
	}))
	n.ledger.Listed(n.now, listing)
}

func (n *node) evict(req *pb.EvictRequest) resetter.Answer {
	if err := n.ledger.MayEvict(n.now, req); err != nil {
		return resetter.Answer{Err: err.Error()}
	}
	evictees, obstacles := n.ledger.Evictees(n.now, req, pick.Each(n.pods, func(p *pod) allocator.Tenant {
		t := allocator.Tenant{Name: p.name, UID: p.name, Ready: true, Leaving: p.leaving, Grace: grace}
		if p.protected {
			t.Annotations = map[string]string{"npuguard.io/evict": "never"}
		}
		return t
	}))
	resp := &pb.EvictResponse{Obstacles: obstacles}
	for _, t := range evictees {
		p := pick.First(n.pods, func(p *pod) bool { return p.name == t.Name })
		p.leaving, resp.Evicted = true, append(resp.Evicted, p.name)
		n.after(grace, func() { n.end(p, byEviction) })
	}
	n.showPods()
	return resetter.Answer{Evict: resp}
}
