package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Soundness is what the pod that has a chip is told of it.
type Soundness uint8

// A chip is sound while it is only kept from new pods by plan.
const (
	Sound Soundness = iota
	Unsound
	Unconfirmed
)

// Standing is what the scheduler and kubelet are told of a whole chip.
type Standing struct {
	Chip      uint32
	Out       string // one word for what keeps new claims from it; empty if nothing does
	Detail    string // the same in a sentence
	Soundness Soundness
}

// Standings returns that of each chip. One that a claim has is not out for that, as the scheduler knows of claims.
func (l *Ledger) Standings() []Standing {
	withheld, holders := l.withheld(), l.pluginHolders()
	return pick.Each(l.health.GetChips(), func(h *pb.ChipHealth) Standing {
		s := Standing{Chip: h.GetChip().GetId()}
		if cause, err := l.whyOut(s.Chip, holders); err != nil {
			s.Out, s.Detail = cause, err.Error()
		}
		if why := withheld[npu.ChipID(s.Chip)]; h.GetUnhealthy() {
			s.Soundness = Unsound
		} else if why != (offer.Why{}) && !why.Planned() {
			s.Soundness = Unconfirmed
		}
		return s
	})
}

// whyOut refuses a chip that no new claim may have, and names the cause in one word.
func (l *Ledger) whyOut(chip uint32, pluginHolders []*pb.Holder) (cause string, err error) {
	switch err := l.refusal(chip); {
	case errors.Is(err, ErrFenced):
		return "reset", err
	case errors.Is(err, ErrWithheld):
		return strings.ToLower(strings.TrimPrefix(l.withheld()[npu.ChipID(chip)].Cause.String(), "WITHHOLD_CAUSE_")), err
	case err != nil:
		return "unhealthy", err
	case l.chip(chip).GetChip().GetVnpus() > 0:
		return "vnpu", fmt.Errorf("%s %w: it is split into vNPUs, and a claim gets whole chips", l.name(chip), ErrWithheld)
	}
	if h := pick.First(pluginHolders, func(h *pb.Holder) bool { return h.GetChip() == chip }); h != nil {
		return "taken", fmt.Errorf("%s %w by %s, which got it from a device plugin", l.name(chip), ErrTaken, cmp.Or(h.GetPod(), "a pod"))
	}
	return "", nil
}

// pluginHolders returns those that the scheduler does not count against claims.
func (l *Ledger) pluginHolders() []*pb.Holder {
	ofClaims := l.claimHolders()
	return slices.DeleteFunc(l.currentUsage().GetHolders(), func(h *pb.Holder) bool {
		return slices.ContainsFunc(ofClaims, func(c *pb.Holder) bool { return c.GetChip() == h.GetChip() && c.GetPod() == h.GetPod() })
	})
}

// Unknown says why there may be holders that the books do not show; it is empty if there are none.
func (l *Ledger) Unknown() string { return l.doubt() }
