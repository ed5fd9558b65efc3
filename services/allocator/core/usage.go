package core

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// kubelet announces nothing, so it is asked again at one of these paces while a change is expected.
const (
	quickLook = time.Second
	slowLook  = 5 * time.Second
)

// Listing is kubelet's answer: the devices of each pod, by `namespace/name`.
type Listing map[string][]unit.ID

// Listed takes kubelet's answer. It must have been asked for after the last grant.
func (l *Ledger) Listed(now stamp.Stamp, listing Listing) {
	l.takeListing(now, listing)
	l.resolve()
}

func (l *Ledger) takeListing(now stamp.Stamp, listing Listing) {
	l.kubeletAsked, l.kubeletErr = true, ""
	var holdings []*holding
	listed, granted := map[uint32]bool{}, map[uint32]*grant{}
	for _, g := range l.mem.Grants {
		granted[g.GetDevice()] = g
	}
	for pod, devices := range listing {
		before := l.holdingsOf(pod)
		for _, d := range devices {
			old := pick.ByKey(before, (*holding).GetDevice, uint32(d))
			holdings, listed[uint32(d)] = append(holdings, l.holdingFor(pod, uint32(d), granted[uint32(d)], old)), true
		}
	}
	// A kubelet that has just started lists no pod until it has heard from the API server.
	for _, h := range l.mem.Holdings {
		if !listed[h.GetDevice()] && l.owner(h) != nil {
			holdings = append(holdings, h)
		}
	}
	slices.SortFunc(holdings, func(a, b *holding) int {
		return cmp.Or(cmp.Compare(a.GetPod(), b.GetPod()), cmp.Compare(a.GetDevice(), b.GetDevice()))
	})
	l.mem.Holdings = slices.CompactFunc(holdings, func(a, b *holding) bool { return a.GetDevice() == b.GetDevice() && proto.Equal(a, b) })

	l.followSplits(listing)

	// kubelet never lists the devices of an init container, so any grant might be one's.
	initializing := slices.ContainsFunc(l.mem.Pods, (*Pod).GetInitializing)
	l.mem.Grants = slices.DeleteFunc(l.mem.Grants, func(g *grant) bool {
		return listed[g.GetDevice()] || !initializing && now.Until(stamp.From(g.GetExpires())) == 0
	})
}

// holdingFor takes the device's grant and the pod's last holding of it, either of which may be nil.
func (l *Ledger) holdingFor(name string, device uint32, g *grant, old *holding) *holding {
	pod := l.pod(name)
	h := &holding{Pod: name, Device: device, Uid: pod.GetUid()}
	if g != nil {
		h.Chip, h.Quota = new(g.GetChip()), g.GetQuota()
		return h
	}
	switch {
	case old == nil:
	case old.GetUid() == "" || old.GetUid() == pod.GetUid():
		h.Chip, h.Quota = old.Chip, old.GetQuota()
	case !pod.GetAdmitted():
		// kubelet names pods without their UID, and may still mean an earlier one of this name.
		return old
	}
	return h
}

// NotListed says why kubelet gave no answer.
func (l *Ledger) NotListed(why string) { l.kubeletAsked, l.kubeletErr, l.unread = true, why, nil }

// SetPods takes all the pods from the API server.
func (l *Ledger) SetPods(pods []*Pod) {
	l.apiAsked, l.apiLive, l.mem.PodsKnown, l.unmarked = true, true, true, nil
	for _, pod := range pods {
		// Unlike the watch, a list may skip the version that had the mark.
		l.keepTurn(pod, slices.Contains(l.served, pod.GetUid()))
	}
	l.mem.Pods = slices.SortedFunc(slices.Values(pods), byName)
	l.resolve()
}

// SetPod takes the change of one pod, nil if it holds nothing any more, and reports whether that is news.
func (l *Ledger) SetPod(name string, pod *Pod) bool {
	if l.forgetUnmarked(name); pod != nil {
		l.keepTurn(pod, false)
	}
	if proto.Equal(l.pod(name), pod) {
		return false
	}
	l.mem.Pods = slices.DeleteFunc(l.mem.Pods, func(p *Pod) bool { return p.GetName() == name })
	if pod != nil {
		l.mem.Pods = append(l.mem.Pods, pod)
		slices.SortFunc(l.mem.Pods, byName)
	}
	l.resolve()
	return true
}

// PodsUnwatched says that the API server is out of reach. The last known pods still count.
func (l *Ledger) PodsUnwatched() { l.apiAsked, l.apiLive = true, false }

func byName(a, b *Pod) int { return cmp.Compare(a.GetName(), b.GetName()) }

func (l *Ledger) pod(name string) *Pod {
	return pick.ByKey(l.mem.Pods, (*Pod).GetName, name)
}

// owner returns the holding's pod, or nil if it has ended or was never seen.
func (l *Ledger) owner(h *holding) *Pod {
	if p := l.pod(h.GetPod()); p.GetUid() == h.GetUid() {
		return p
	}
	return nil
}

// holdingsOf returns a list of its own, by device.
func (l *Ledger) holdingsOf(pod string) (own []*holding) {
	first, _ := pick.Search(l.mem.Holdings, (*holding).GetPod, pod)
	for _, h := range l.mem.Holdings[first:] {
		if h.GetPod() != pod {
			break
		}
		own = append(own, h)
	}
	return own
}

// LookAgain returns how soon after a listing kubelet must be asked again, or 0 if any change will announce itself.
func (l *Ledger) LookAgain(now stamp.Stamp) time.Duration {
	switch {
	case slices.ContainsFunc(l.mem.Grants, func(g *grant) bool { return now.Until(stamp.From(g.GetExpires())) > 0 }):
		return quickLook
	case l.kubeletErr != "", len(l.mem.Grants) > 0, l.cfg.Shadow && !l.apiLive, l.claimsUnsettled(),
		slices.ContainsFunc(l.mem.Holdings, func(h *holding) bool { return !l.apiLive || l.owner(h) == nil }),
		slices.ContainsFunc(l.mem.Pods, func(p *Pod) bool { return len(l.holdingsOf(p.GetName())) < int(p.GetAsks()) }):
		return slowLook
	}
	return 0
}

// TellUsage returns the usage, and whether it differs from what was last told. Until
// the sources have had their say, what was told before a restart stands.
func (l *Ledger) TellUsage() (usage *pb.Usage, changed bool) {
	if now := l.currentUsage(); l.Informed() && !proto.Equal(now, l.usage) {
		l.usage, changed = now, true
	}
	return l.usage, changed
}

func (l *Ledger) currentUsage() *pb.Usage {
	u := &pb.Usage{Unknown: l.doubt()}
	type tenancy struct {
		chip uint32
		pod  string
	}
	holders, busy := map[tenancy]*pb.Holder{}, map[uint32]bool{}
	hold := func(pod, uid string, chip uint32) *pb.Holder {
		if holders[tenancy{chip, pod}] == nil {
			h := &pb.Holder{Chip: chip, Pod: pod, Uid: uid}
			holders[tenancy{chip, pod}], busy[chip], u.Holders = h, true, append(u.Holders, h)
		}
		return holders[tenancy{chip, pod}]
	}
	book := func(c claim, uid string) {
		h, kind := hold(c.GetPod(), uid, c.GetChip()), unit.ID(c.GetDevice()).Kind()
		switch {
		case kind == unit.Whole:
			return
		case h.GetUnit() == "":
			h.Unit = l.deviceName(c)
		case kind == unit.VNPU || kind == unit.Share:
			h.OtherUnits = append(h.OtherUnits, l.deviceName(c))
		}
		h.Units++
	}
	for _, h := range l.mem.Holdings {
		if h.Chip != nil {
			book(h, h.GetUid())
		}
	}
	// With plain shares, what Volcano wrote on a pod is not followed.
	followed := l.Inventory().GetOffering().GetDivision() != pb.Division_DIVISION_SHARES
	for _, p := range l.mem.Pods {
		for _, chip := range p.GetReal() {
			hold(p.GetName(), p.GetUid(), chip)
		}
		for _, chip := range l.chosen(p) {
			if followed {
				hold(p.GetName(), p.GetUid(), chip)
			}
		}
	}
	for _, h := range l.claimHolders() {
		hold(h.GetPod(), h.GetUid(), h.GetChip())
	}
	for _, g := range l.mem.Grants {
		// A whole chip has one holder, who may have a name already. Beside a part there may be any number.
		if g.GetPod() != "" || !busy[g.GetChip()] || unit.ID(g.GetDevice()).Kind() != unit.Whole {
			book(g, l.pod(g.GetPod()).GetUid())
		}
	}
	u.Holders = l.holdSplits(u.Holders)
	slices.SortFunc(u.Holders, func(a, b *pb.Holder) int {
		return cmp.Or(cmp.Compare(a.GetChip(), b.GetChip()), cmp.Compare(a.GetPod(), b.GetPod()))
	})
	return u
}

// doubt says why there may be holders that the books do not show.
func (l *Ledger) doubt() string {
	unpaired := pick.First(l.mem.Holdings, func(h *holding) bool { return h.Chip == nil })
	unseen := l.unseenInit()
	switch {
	case l.kubeletErr != "":
		return words.Save("kubelet does not list its pods: %s", l.kubeletErr)
	case l.cfg.API && !l.mem.GetPodsKnown():
		return words.Save("the API server has never listed this node's pods")
	case unpaired != nil:
		return words.Save("nothing says which chips Volcano gave to %s", unpaired.GetPod())
	case unseen != nil:
		return words.Save("nothing says which chips an init container of %s has", unseen.GetName())
	case l.cfg.Volcano && l.health == nil, l.unread != nil:
		return words.Save("the chips are not known yet")
	}
	return ""
}

// unseenInit returns a pod whose init container may have chips that the books do not show. Only a grant
// tells of those that its other containers do not take over, and there is none if another plugin gave them out.
func (l *Ledger) unseenInit() (unseen *Pod) {
	unlisted := 0
	for _, p := range l.mem.Pods {
		if !p.GetInitializing() || !p.GetAdmitted() {
			continue
		}
		if more := max(int(p.GetInitAsks()), 1) - len(l.holdingsOf(p.GetName())); more > 0 {
			unseen, unlisted = p, unlisted+more
		}
	}
	if unlisted <= len(l.mem.Grants) {
		return nil
	}
	return unseen
}
