package allocator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/access"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// This file serves AI cores: as the vNPU that Volcano chose, which is made for the pod, or as whole chips.

// Volcano searches a pod's Events for these words.
const (
	wordNoChip  = "NoNPUResource"
	wordNotMade = "NPUSegmentFailed"
)

// readCores adds a pod's request for AI cores, if it has one.
func readCores(object *corev1.Pod, pod *core.Pod) {
	var counts []uint32
	for _, c := range slices.Concat(object.Spec.InitContainers, object.Spec.Containers) {
		if limit := c.Resources.Limits[unit.CoreResource]; !limit.IsZero() {
			counts = append(counts, uint32(min(limit.Value(), int64(unit.MaxUnits))))
		}
	}
	if len(counts) == 0 {
		return
	}
	pod.Cores = &pb.AllocatorMemory_Cores{Count: counts[0]}
	if id, ok := unit.ParsePart(object.Annotations[annotationReal]); ok && id.Kind() == unit.VNPU {
		pod.Cores.Vnpu = new(uint32(id.Number()))
	}
	choice, placed := object.Annotations[unit.CoreResource]
	if !placed {
		return
	}
	chips, template, err := core.ReadChoice(choice)
	if err != nil {
		pod.Cores.Flaw = err.Error()
		return
	}
	if pod.Chosen, pod.Cores.Template = chips, template; len(counts) > 1 {
		pod.Cores.Flaw = fmt.Sprintf("%d of its containers ask for %s, and Volcano chooses for one", len(counts), unit.CoreResource)
	}
}

func (s *service) serveCores(ctx context.Context, r request) (access.Edits, error) {
	if s.workshop == nil {
		return access.Edits{}, errors.New("the allocator needs " + unit.Flag(pb.Division_DIVISION_DYNAMIC_VNPU) + ", as the detector has")
	}
	// Volcano's order is not enough: templates with as many cores differ in all else.
	pod, err := s.takeTurn(ctx, len(r.devices), s.arrivals(ctx))
	if err != nil {
		return access.Edits{}, err
	}
	chips, made, err := s.fillOrder(ctx, r.devices, pod)
	switch {
	case errors.Is(err, core.ErrNoSuchChip):
		return access.Edits{}, fmt.Errorf("%s: the chips that Volcano chose for %s: %w", wordNoChip, pod.GetName(), err)
	case err != nil && pod.GetCores().GetTemplate() != "":
		return access.Edits{}, fmt.Errorf("%s: the vNPU that Volcano chose for %s: %w", wordNotMade, pod.GetName(), err)
	case err != nil:
		return access.Edits{}, fmt.Errorf("the chips that Volcano chose for %s: %w", pod.GetName(), err)
	}
	edits := access.To(s.cfg.DevDir, r.inventory, chips)
	if made != nil {
		edits = access.ToVNPU(s.cfg.DevDir, r.inventory, made.GetId())
	}
	if s.cfg.DevDir == "" {
		edits.Set(access.Ranks(len(chips)))
	}
	return edits, nil
}

// fillOrder first destroys the unused vNPUs of the chosen chips. For whole chips it makes none.
func (s *service) fillOrder(ctx context.Context, devices []core.Device, pod *core.Pod) (chips []*pb.Chip, made *pb.Vnpu, err error) {
	if _, err = askAfresh(ctx, s, func(*shell.Step) (struct{}, error) {
		return struct{}{}, s.ledger.TakeOrder(deviceIDs(devices), pod)
	}); err != nil {
		return nil, nil, err
	}
	err = s.workshop.use(ctx, func() error {
		for _, chip := range pod.GetChosen() {
			if err := s.tidy(ctx, chip); err != nil {
				return err
			}
		}
		// With the gate held until the outcome is booked, a fence comes either before the intent or after the vNPU.
		return s.locked(ctx, exclusive, func() error {
			var intent *core.Split // belongs to the loop
			chips, err = ask(ctx, s.sh, func(step *shell.Step) (chips []*pb.Chip, err error) {
				if err = s.ledger.Renamed(devices); err == nil {
					chips, intent, err = s.ledger.GrantCores(step.Now(), deviceIDs(devices), pod)
				}
				return chips, err
			})
			if err != nil {
				s.book(ctx, func() {
					if intent != nil {
						s.ledger.NotAsked(intent)
					}
				})
			} else if template := pod.GetCores().GetTemplate(); template != "" {
				made, err = s.create(ctx, intent, chips[0], template)
			}
			return err
		})
	})
	return chips, made, err
}

// create carries out an intent that has been saved. Only the driver's answer proves a vNPU ours, so the call outlasts the request.
func (s *service) create(ctx context.Context, intent *core.Split, chip *pb.Chip, template string) (*pb.Vnpu, error) {
	var made *pb.Vnpu
	var failure error
	lasting, over := context.WithoutCancel(ctx), make(chan struct{})
	go func() {
		defer close(over)
		call, cancel := context.WithTimeout(lasting, lateLimit)
		defer cancel()
		if made, failure = s.cfg.Splitter.CreateVNPU(call, npu.ChipID(chip.GetId()), template); failure == nil {
			s.sh.Log.Info("made a vNPU", "chip", chip.GetName(), "vnpu", made.GetId(), "template", template)
			s.workshop.noteChange(chip.GetId())
		}
	}()
	unwanted := func() {
		if failure != nil {
			s.ledger.NotMade(intent, !errors.Is(failure, driver.ErrUnanswered))
		} else {
			s.ledger.MadeUnwanted(intent, made)
		}
	}
	patience, cancel := context.WithTimeout(ctx, splitLimit)
	defer cancel()
	if !wakeup.Wait(patience, over) {
		s.book(ctx, func() { s.ledger.NotMade(intent, false) })
		go func() {
			<-over
			// In the workshop, as a survey from before the vNPU would drop its record. Nothing here can fail.
			_ = s.workshop.use(lasting, func() error { s.book(lasting, unwanted); return nil })
		}()
		return nil, fmt.Errorf("the driver has not made it in time: %w", context.Cause(patience))
	}
	if failure != nil {
		s.book(ctx, unwanted)
		return nil, failure
	}
	if err := s.sh.Do(ctx, func(*shell.Step) { s.ledger.Made(intent, made) }); err != nil {
		s.book(ctx, unwanted)
		return nil, fmt.Errorf("the allocator cannot save its state: %w", err)
	}
	return made, nil
}
