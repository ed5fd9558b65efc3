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

// Grant gives out the chips that the devices are named for, all or none.
func (l *Ledger) Grant(now stamp.Stamp, devices []DeviceID) ([]*pb.Chip, error) {
	chips := pick.As[uint32](devices)
	for _, chip := range chips {
		if pod := l.heldThroughVolcano(chip); pod != nil {
			return nil, fmt.Errorf("%s %w by %s, for which Volcano chose it: this node needs --volcano", l.name(chip), ErrTaken, pod.GetName())
		}
	}
	return l.grant(now, devices, chips, "")
}

// Refusal says why the chips behind the devices cannot be given out now, if they cannot.
func (l *Ledger) Refusal(devices []DeviceID) error {
	pairs := l.pairs()
	for _, d := range devices {
		chip, paired := pairs[uint32(d)]
		if !paired {
			chip = uint32(d)
		}
		if err := l.refusal(chip); err != nil {
			return err
		}
	}
	return nil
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

func (l *Ledger) grant(now stamp.Stamp, devices []DeviceID, chips []uint32, pod string) (given []*pb.Chip, err error) {
	for i, id := range chips {
		if slices.Contains(chips[:i], id) {
			return nil, fmt.Errorf("%s %w: it is asked for twice", l.name(id), ErrTaken)
		}
		if err := cmp.Or(l.refusal(id), l.takenElsewhere(uint32(devices[i]), id)); err != nil {
			return nil, err
		}
		given = append(given, l.chip(id).GetChip())
	}
	for i, d := range devices {
		label := l.label(uint32(d))
		l.mem.Grants = slices.DeleteFunc(l.mem.Grants, func(g *grant) bool { return g.GetDevice() == uint32(d) })
		l.mem.Grants = append(l.mem.Grants, &grant{Device: uint32(d), Chip: chips[i], Pod: pod, Label: label, Expires: now.Add(GrantLife).Proto()})
	}
	return given, nil
}
