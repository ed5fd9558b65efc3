package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// GrantLife is how long a chip that was given out counts as used if kubelet never lists it.
const GrantLife = time.Minute

// Why chips are not given out.
var (
	ErrNoSuchChip = errors.New("is not a chip of this node")
	ErrUnhealthy  = errors.New("is unhealthy")
	ErrFenced     = errors.New("is held back for a reset")
	ErrWithheld   = errors.New("is withheld")
	ErrTaken      = errors.New("is taken")
)

// Grant gives out the units that the devices are named for, all or none. It returns their chips, each once.
func (l *Ledger) Grant(now stamp.Stamp, devices []unit.ID) ([]*pb.Chip, error) {
	at, chips := l.layout(), pick.Each(devices, func(d unit.ID) uint32 { return uint32(d.Chip()) })
	for _, chip := range pick.Distinct(chips) {
		if pod := l.heldThroughVolcano(chip); pod != nil {
			return nil, fmt.Errorf("%s %w by %s, for which Volcano chose it: this node needs --volcano", l.name(chip), ErrTaken, pod.GetName())
		}
	}
	for _, d := range devices {
		if _, paired := at.pairs[d]; !paired && d.Kind() == unit.Share && at.units[d].Name != "" {
			return nil, fmt.Errorf("%s %w: pods from when the chip had more shares fill it", at.units[d].Name, ErrTaken)
		}
	}
	return l.grant(now, at, devices, chips, "")
}

// Revoke takes back what was just granted, for a request that has failed after all.
func (l *Ledger) Revoke(devices []unit.ID) {
	revoked := setOf(devices)
	l.mem.Grants = slices.DeleteFunc(l.mem.Grants, func(g *grant) bool { return revoked[unit.ID(g.GetDevice())] })
}

func setOf(devices []unit.ID) map[unit.ID]bool {
	set := make(map[unit.ID]bool, len(devices))
	for _, d := range devices {
		set[d] = true
	}
	return set
}

// Refusal says why the chips behind the devices cannot be given out now, if they cannot.
func (l *Ledger) Refusal(devices []unit.ID) error {
	pairs := l.layout().pairs
	behind := func(d unit.ID) uint32 {
		if chip, paired := pairs[d]; paired {
			return chip
		}
		return uint32(d.Chip())
	}
	return cmp.Or(pick.Each(pick.Distinct(pick.Each(devices, behind)), l.refusal)...)
}

func (l *Ledger) refusal(id uint32) (err error) {
	switch h, why := l.chip(id), l.withheld()[npu.ChipID(id)]; {
	case h == nil:
		err = ErrNoSuchChip
	case l.fenced(id):
		err = ErrFenced
	// At this level a chip is healthy only for the sake of the pod that had it.
	case h.GetUnhealthy(), h.GetLevel() == pb.Level_LEVEL_PRE_SEPARATE_NPU:
		err = ErrUnhealthy
	case why != offer.Why{}:
		err = fmt.Errorf("%w: %s", ErrWithheld, why.Detail)
	default:
		return nil
	}
	return fmt.Errorf("%s %w", l.name(id), err)
}

// grant gives each device a place on the chip of the same index.
func (l *Ledger) grant(now stamp.Stamp, at *layout, devices []unit.ID, chips []uint32, pod string) (given []*pb.Chip, err error) {
	for _, chip := range pick.Distinct(chips) {
		if err := l.refusal(chip); err != nil {
			return nil, err
		}
		given = append(given, l.chip(chip).GetChip())
	}
	seen, asked := map[unit.ID]bool{}, map[uint32]int{}
	for i, d := range devices {
		s := at.sites[chips[i]]
		asked[chips[i]]++
		switch _, offered := at.units[d]; {
		case !offered || !s.offers(d.Kind()):
			return nil, fmt.Errorf("%s %w: it is no longer offered in that way", l.name(chips[i]), ErrWithheld)
		case seen[d] || d.Kind() == unit.Whole && asked[chips[i]] > 1:
			return nil, fmt.Errorf("%s %w: it is asked for twice", l.name(chips[i]), ErrTaken)
		case asked[chips[i]] > len(s.units):
			return nil, fmt.Errorf("%s %w: it has only %d units", l.name(chips[i]), ErrTaken, len(s.units))
		}
		if err := at.takenElsewhere(d, s); err != nil {
			return nil, err
		}
		seen[d] = true
	}
	l.Revoke(devices)
	for i, d := range devices {
		l.mem.Grants = append(l.mem.Grants, &grant{Device: uint32(d), Chip: chips[i], Pod: pod, Label: at.label(d).proto(), Expires: now.Add(GrantLife).Proto()})
	}
	return given, nil
}
