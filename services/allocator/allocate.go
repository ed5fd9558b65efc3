package allocator

import (
	"context"
	"fmt"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/access"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// request is what kubelet asks for one container.
type request struct {
	inventory *pb.Inventory
	devices   []core.Device // at least one, and all of one kind
}

// way serves a request, and returns what the container is to get. If it fails, kubelet puts its words in the pod's Event.
type way func(context.Context, request) (access.Edits, error)

// wayFor is the one place that tells the ways apart.
func (s *service) wayFor(kind unit.Kind) way {
	return map[unit.Kind]way{
		unit.Whole:   s.serveWhole,
		unit.Share:   s.serveNamed,
		unit.Percent: s.serveSoft,
		unit.Core:    s.serveCores,
		unit.VNPU:    s.serveVNPU,
	}[kind]
}

// Allocate has a limit of its own, since kubelet sets none and admits no pod while it waits.
func (s *service) Allocate(ctx context.Context, inventory *pb.Inventory, devices []core.Device) (access.Edits, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	if why := s.cfg.misfit(inventory); why != "" { // a way that was not asked for is not set up
		return access.Edits{}, fmt.Errorf("no chip is offered, as %s", why)
	}
	serve := s.wayFor(devices[0].ID.Kind())
	if serve == nil {
		return access.Edits{}, fmt.Errorf("%s is a kind of unit that this allocator does not serve", devices[0].Name)
	}
	if err := s.refuseEarly(ctx, deviceIDs(devices)); err != nil {
		return access.Edits{}, err
	}
	return serve(ctx, request{inventory, devices})
}

// serveWhole gives the chips that Volcano chose, where it had a choice.
func (s *service) serveWhole(ctx context.Context, r request) (access.Edits, error) {
	if !s.cfg.Volcano {
		return s.serveNamed(ctx, r)
	}
	needed, err := ask(ctx, s.sh, func(*shell.Step) (bool, error) { return s.ledger.NeedsPod(len(r.devices)), nil })
	if err != nil {
		return access.Edits{}, err
	}
	if !needed {
		return s.serveNamed(ctx, r)
	}
	pod, err := s.takeTurn(ctx, len(r.devices), anyPod)
	if err != nil {
		return access.Edits{}, err
	}
	chips, err := s.grantChosen(ctx, r.devices, pod, nil)
	return access.To(s.cfg.DevDir, r.inventory, chips), err
}

// serveNamed gives the whole of each chip that a device belongs to.
func (s *service) serveNamed(ctx context.Context, r request) (access.Edits, error) {
	chips, err := s.grantNamed(ctx, r.devices)
	return access.To(s.cfg.DevDir, r.inventory, chips), err
}

// serveVNPU gives a vNPU that the operator has made.
func (s *service) serveVNPU(ctx context.Context, r request) (access.Edits, error) {
	if len(r.devices) > 1 {
		return access.Edits{}, fmt.Errorf("a container can use one vNPU, and this one asks for %d of %s: ask for one of a larger size", len(r.devices), r.devices[0].Resource)
	}
	_, err := s.grantNamed(ctx, r.devices)
	return access.ToVNPU(s.cfg.DevDir, r.inventory, uint32(r.devices[0].ID.Number())), err
}

// grantNamed lets kubelet's choice stand.
func (s *service) grantNamed(ctx context.Context, devices []core.Device) (chips []*pb.Chip, err error) {
	err = s.locked(ctx, shared, func() error {
		chips, err = ask(ctx, s.sh, func(step *shell.Step) ([]*pb.Chip, error) {
			if err := s.ledger.Renamed(devices); err != nil {
				return nil, err
			}
			return s.ledger.Grant(step.Now(), deviceIDs(devices))
		})
		return err
	})
	return chips, err
}

func deviceIDs(devices []core.Device) []unit.ID {
	return pick.Each(devices, func(d core.Device) unit.ID { return d.ID })
}

// refuseEarly spares kubelet the wait for a bus that is away, where the answer would be no.
func (s *service) refuseEarly(ctx context.Context, devices []unit.ID) error {
	if s.sh.Current() {
		return nil
	}
	var refusal error
	if err := s.sh.Tell(ctx, func(*shell.Step) { refusal = s.ledger.Refusal(devices) }); err != nil {
		return err
	}
	return refusal
}
