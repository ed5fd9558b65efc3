package allocator

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/services/allocator/claims"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// This file is the books as DRA's front sees them.

// maxDRAProblem is in bytes. It is saved, and may quote an admission webhook.
const maxDRAProblem = 400

// Prepare shares the gate as Allocate does, so it and the fence each see all that the other did.
func (s *service) Prepare(ctx context.Context, c *core.ResourceClaim) (*core.ResourceClaim, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	type answer struct {
		booked *core.ResourceClaim
		again  bool
	}
	question := func(step *shell.Step) (a answer, err error) {
		a.booked, a.again, err = s.ledger.Prepare(step.Now(), c)
		return a, err
	}
	var a answer
	err := s.locked(ctx, shared, func() (err error) {
		a, err = ask(ctx, s.sh, question)
		return err
	})
	if errors.Is(err, core.ErrTaken) { // the holder may just have ended, and kubelet waits a minute before it tries again
		a, err = askAfresh(ctx, s, question)
	}
	return a.booked, a.again, err
}

func (s *service) Adopt(ctx context.Context, c *core.ResourceClaim) error {
	return s.locked(ctx, shared, func() error {
		return s.sh.Do(ctx, func(step *shell.Step) { s.ledger.AdoptClaim(step.Now(), c) })
	})
}

func (s *service) Unprepare(ctx context.Context, name, uid string) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	return s.locked(ctx, shared, func() error {
		return s.sh.Do(ctx, func(*shell.Step) { s.ledger.Unprepare(name, uid) })
	})
}

func (s *service) Prepared(ctx context.Context) ([]*core.ResourceClaim, error) {
	return ask(ctx, s.sh, func(*shell.Step) ([]*core.ResourceClaim, error) { return s.ledger.ResourceClaims(), nil })
}

func (s *service) ClaimOffer() (claims.Offer, <-chan struct{}) { return s.dra.offer.get() }

func (s *service) Published(ctx context.Context, p claims.Publication) {
	p.Problem = words.Clip(p.Problem, maxDRAProblem)
	old, _ := s.dra.published.get()
	if s.dra.published.set(p); p.Problem == old.Problem && p.TaintsDropped == old.TaintsDropped {
		return
	}
	if p.Problem != "" && old.Problem == "" {
		s.sh.Log.Warn("the slices may be out of date; a chip that is out is still refused when its claim is prepared", "cause", p.Problem)
	}
	_ = s.sh.Tell(ctx, func(*shell.Step) {}) // has the state saved; it fails only when the service stops
}

func (s *service) updateClaimOffer() {
	o := claims.Offer{Inventory: s.ledger.Inventory(), Chips: s.ledger.Standings(), Prepared: pick.Each(s.ledger.ResourceClaims(), (*core.ResourceClaim).GetUid)}
	if old, _ := s.dra.offer.get(); !slices.Equal(o.Chips, old.Chips) || !slices.Equal(o.Prepared, old.Prepared) || !proto.Equal(o.Inventory, old.Inventory) {
		s.dra.offer.set(o)
	}
}

// awaitSlices waits until they show what the books say, and reports whether it had to wait.
func (s *service) awaitSlices(ctx context.Context) (waited bool) {
	for {
		o, newer := s.dra.offer.get()
		p, written := s.dra.published.get()
		if slices.Equal(p.Chips, o.Chips) {
			return waited
		}
		select {
		case <-newer:
		case <-written:
		case <-ctx.Done():
			return true
		}
		waited = true
	}
}
