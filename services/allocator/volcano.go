package allocator

import (
	"context"
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
	"github.com/npuguard/npuguard/services/allocator/deviceplugin"
)

const (
	// watchPatience is how long, in real time, the watch may lag behind kubelet's before the pods are listed afresh.
	watchPatience = 2 * time.Second
	// patchTries is how often a pod's turn is written before its admission is failed.
	patchTries = 3
	patchPause = 200 * time.Millisecond
)

// takeTurn finds the pod for which kubelet asks, and takes it out of the line. It does so even if
// the chips are then refused, or the next pod would be mistaken for it.
func (s *service) takeTurn(ctx context.Context, count int, eligible func(*core.Pod) bool) (*core.Pod, error) {
	pod, err := s.nextInLine(ctx, count, eligible)
	if err != nil {
		return nil, err
	}
	if pod == nil {
		return nil, fmt.Errorf("no pod waits for %d chips that Volcano chose: with --volcano, a pod needs schedulerName volcano", count)
	}
	return pod, s.markServed(ctx, pod)
}

func anyPod(*core.Pod) bool { return true }

// arrivals tells the pods that have reached kubelet, or all if it does not answer. It lists a pod from just before
// it admits it, and admits one at a time, so of those that still wait it lists only the one that it asks for.
func (s *service) arrivals(ctx context.Context) func(*core.Pod) bool {
	ctx, cancel := context.WithTimeout(ctx, watchPatience)
	defer cancel()
	listed, err := deviceplugin.ListPods(ctx, s.podResourcesSocket())
	if err != nil {
		return anyPod
	}
	names := make(map[string]bool, len(listed))
	for _, pod := range listed {
		names[pod.GetNamespace()+"/"+pod.GetName()] = true
	}
	return func(pod *core.Pod) bool { return names[pod.GetName()] }
}

func (s *service) markServed(ctx context.Context, pod *core.Pod) error {
	for try := 1; ; try++ {
		err := s.annotate(ctx, pod, map[string]string{annotationQueued: served})
		if err == nil {
			return nil
		}
		if try == patchTries || !retry.Pause(ctx, patchPause) {
			_ = s.sh.Do(ctx, func(*shell.Step) { s.ledger.PassOver(pod) }) // the call fails either way
			return fmt.Errorf("mark %s as served: %w", pod.GetName(), err)
		}
	}
}

// grantChosen asks kubelet who holds what, since kubelet vouches only for the devices and not for the chips.
// A way's own check, if it has one, runs on the loop just before the grant, on those fresh books.
func (s *service) grantChosen(ctx context.Context, devices []core.Device, pod *core.Pod, check func(*shell.Step) error) ([]*pb.Chip, error) {
	chips, err := askAfresh(ctx, s, func(step *shell.Step) ([]*pb.Chip, error) {
		err := s.ledger.Renamed(devices)
		if err == nil && check != nil {
			err = check(step)
		}
		if err != nil {
			s.ledger.PassOver(pod)
			return nil, err
		}
		return s.ledger.GrantChosen(step.Now(), deviceIDs(devices), pod)
	})
	if err != nil {
		return nil, fmt.Errorf("the chips that Volcano chose for %s: %w", pod.GetName(), err)
	}
	return chips, nil
}

func (s *service) nextInLine(ctx context.Context, count int, eligible func(*core.Pod) bool) (*core.Pod, error) {
	lagging := time.After(watchPatience)
	for {
		_, changed := s.podsChanged.get()
		pod, err := ask(ctx, s.sh, func(*shell.Step) (*core.Pod, error) {
			return s.ledger.NextInLine(pick.All(s.ledger.WatchedPods(), eligible), count), nil
		})
		if pod != nil || err != nil {
			return pod, err
		}
		select {
		case <-changed:
		case <-lagging:
			all, err := s.cfg.Kube.Pods("").List(ctx, s.ownPods())
			if err != nil {
				return nil, fmt.Errorf("list the pods, to learn which chips Volcano chose: %w", err)
			}
			pods := pick.All(s.readPods(all), eligible)
			return ask(ctx, s.sh, func(*shell.Step) (*core.Pod, error) { return s.ledger.NextInLine(pods, count), nil })
		}
	}
}
