package core

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// ResourceClaim is a claim of Dynamic Resource Allocation for which chips are prepared. The books
// keep these under either front, so that a change of front hides no holder.
type ResourceClaim = pb.AllocatorMemory_Claim

// Claimed is an entry of kubelet's list of pods.
type Claimed struct {
	Pod, Claim string // each is `namespace/name`
	Chip       uint32
}

// Prepare gives a claim its chips, all or none. To one that has had them since the boot it says yes whatever has
// become of them, as its containers may be running. It returns the claim as booked, and whether it had them.
func (l *Ledger) Prepare(now stamp.Stamp, c *ResourceClaim) (booked *ResourceClaim, again bool, err error) {
	old := l.resourceClaim(c.GetName())
	if old.GetUid() == c.GetUid() && old.GetBootId() == now.Boot && slices.Equal(old.GetChips(), c.GetChips()) && slices.Equal(old.GetWatched(), c.GetWatched()) {
		old.Expires = nil
		return proto.CloneOf(old), true, nil
	}
	if err := l.claimRefusal(c); err != nil {
		// It has had no container since the reboot. As a holder it would forbid the reset for which its pod waits.
		// It stays in the books, or kubelet's list, which still shows it, would make it a holder again.
		if old.GetUid() != "" && old.GetUid() == c.GetUid() && old.GetBootId() != now.Boot {
			old.Chips, old.Watched = nil, slices.Concat(old.GetWatched(), old.GetChips())
		}
		return nil, false, err
	}
	return l.AdoptClaim(now, c), false, nil
}

func (l *Ledger) claimRefusal(c *ResourceClaim) error {
	holders := l.pluginHolders()
	for _, chip := range c.GetChips() {
		if _, err := l.whyOut(chip, holders); err != nil {
			return err
		}
		if err := l.claimedByAnother(chip, c.GetName()); err != nil {
			return err
		}
	}
	// Admin access is for looking at chips, broken ones too. But nothing may open one that is being reset.
	for _, chip := range c.GetWatched() {
		if l.chip(chip) == nil {
			return fmt.Errorf("%s %w", l.name(chip), ErrNoSuchChip)
		} else if l.fenced(chip) {
			return fmt.Errorf("%s %w", l.name(chip), ErrFenced)
		}
	}
	return nil
}

// AdoptClaim books a claim that has its chips already. kubelet keeps one claim of each name, so an earlier one is over.
func (l *Ledger) AdoptClaim(now stamp.Stamp, c *ResourceClaim) (booked *ResourceClaim) {
	c = proto.CloneOf(c)
	c.BootId = now.Boot
	if old := l.resourceClaim(c.GetName()); old.GetUid() == "" || old.GetUid() == c.GetUid() {
		c.Listed, c.Inherited = old.GetListed(), c.GetInherited() || old.GetInherited()
	}
	l.mem.Claims = append(slices.DeleteFunc(l.mem.Claims, func(old *ResourceClaim) bool { return old.GetName() == c.GetName() }), c)
	return proto.CloneOf(c)
}

// Unprepare frees a claim's chips, if it has any.
func (l *Ledger) Unprepare(name, uid string) {
	l.mem.Claims = slices.DeleteFunc(l.mem.Claims, func(c *ResourceClaim) bool {
		return c.GetName() == name && cmp.Or(c.GetUid(), uid) == uid
	})
}

// ResourceClaims returns a copy of each claim in the books.
func (l *Ledger) ResourceClaims() []*ResourceClaim { return pick.Each(l.mem.Claims, proto.CloneOf) }

// HasResourceClaims reports whether the books have any.
func (l *Ledger) HasResourceClaims() bool { return len(l.mem.Claims) > 0 }

// ListedClaims takes the claims in kubelet's answer, which shows those that another driver prepared too. It does not
// show one that only an init container uses. So a claim lapses only once it has had no pod for [GrantLife].
func (l *Ledger) ListedClaims(now stamp.Stamp, all []Claimed) {
	for _, name := range pick.Distinct(pick.Each(all, func(e Claimed) string { return e.Claim })) {
		if c := l.resourceClaim(name); c == nil {
			l.mem.Claims = append(l.mem.Claims, &ResourceClaim{Name: name})
		} else if c.GetUid() == "" {
			c.Chips = nil
		}
	}
	for _, c := range l.mem.Claims {
		// A kubelet that has just started lists no pod until it has heard from the API server.
		c.Listed = slices.DeleteFunc(c.Listed, func(pod string) bool { return !slices.Contains(l.pod(pod).GetClaims(), c.GetName()) })
		for _, e := range pick.All(all, func(e Claimed) bool { return e.Claim == c.GetName() }) {
			if c.Listed = append(c.Listed, e.Pod); !slices.Contains(c.GetWatched(), e.Chip) {
				c.Chips = append(c.Chips, e.Chip)
			}
		}
		c.Listed, c.Chips = pick.Ascending(c.Listed), pick.Ascending(c.Chips)
		if len(l.podsOfClaim(c)) > 0 || l.cfg.API && !l.apiLive {
			c.Expires = nil
		} else if c.Expires == nil {
			c.Expires = now.Add(GrantLife).Proto()
		}
	}
	l.mem.Claims = slices.DeleteFunc(l.mem.Claims, func(c *ResourceClaim) bool {
		return c.GetUid() == "" && len(c.GetListed()) == 0 || c.Expires != nil && now.Until(stamp.From(c.GetExpires())) == 0
	})
}

func (l *Ledger) resourceClaim(name string) *ResourceClaim {
	return pick.First(l.mem.Claims, func(c *ResourceClaim) bool { return c.GetName() == name })
}

// podsOfClaim also goes by the pods' specs, as kubelet prepares a shared claim only for the first of them.
func (l *Ledger) podsOfClaim(c *ResourceClaim) []string {
	named := pick.All(l.mem.Pods, func(p *Pod) bool { return slices.Contains(p.GetClaims(), c.GetName()) })
	return pick.Distinct(slices.Concat(c.GetListed(), pick.Each(named, (*Pod).GetName)))
}

// claimHolders leaves admin access out: a monitor that has every chip would forbid every reset.
func (l *Ledger) claimHolders() (holders []*pb.Holder) {
	for _, c := range l.mem.Claims {
		pods := l.podsOfClaim(c)
		if len(pods) == 0 {
			pods = []string{""}
		}
		for _, pod := range pods {
			for _, chip := range c.GetChips() {
				holders = append(holders, &pb.Holder{Chip: chip, Pod: pod, Uid: l.pod(pod).GetUid()})
			}
		}
	}
	return holders
}

// claimedByAnother refuses a chip that a claim has, unless the claim has that name.
func (l *Ledger) claimedByAnother(chip uint32, name string) error {
	for _, c := range l.mem.Claims {
		if c.GetName() != name && slices.Contains(c.GetChips(), chip) {
			return fmt.Errorf("%s %w by the ResourceClaim %s", l.name(chip), ErrTaken, c.GetName())
		}
	}
	return nil
}

// claimsUnsettled reports whether a claim may end with no word from the API server.
func (l *Ledger) claimsUnsettled() bool {
	return slices.ContainsFunc(l.mem.Claims, func(c *ResourceClaim) bool {
		pods := l.podsOfClaim(c)
		return !l.apiLive || len(pods) == 0 || slices.ContainsFunc(pods, func(name string) bool { return l.pod(name) == nil })
	})
}
