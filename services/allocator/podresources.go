package allocator

import (
	"context"
	"path/filepath"
	"time"

	"google.golang.org/grpc/status"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/services/allocator/claims"
	"github.com/npuguard/npuguard/services/allocator/core"
	"github.com/npuguard/npuguard/services/allocator/deviceplugin"
)

const (
	// listLimit is how long kubelet may take to list its pods, in real time.
	listLimit = 5 * time.Second
	// lookGap keeps a storm of pod changes under kubelet's rate limit, which the fence's question shares.
	lookGap = 50 * time.Millisecond
)

func (s *service) planLook(step *shell.Step, now stamp.Stamp) {
	wait := s.ledger.LookAgain(now)
	if wait == 0 || s.lookedAt == nil {
		return
	}
	if due := s.lookedAt.Add(wait); now.Until(due) > 0 {
		step.WakeAt(due)
		return
	}
	s.lookedAt = nil
	s.look.Raise()
}

func (s *service) keepLooking(ctx context.Context) error {
	for {
		if !wakeup.Wait(ctx, s.look) {
			return nil
		}
		if err := s.locked(ctx, exclusive, func() error { return s.sh.Do(ctx, s.askKubelet(ctx)) }); err != nil {
			return err
		}
		retry.Pause(ctx, lookGap)
	}
}

// askKubelet lists the pods' devices, and returns the job that books the outcome. The gate must be held for both.
func (s *service) askKubelet(ctx context.Context) (book func(*shell.Step)) {
	asked := s.sh.Clock.Now()
	listing, claimed, err := s.list(ctx)
	return func(*shell.Step) {
		s.lookedAt = &asked
		if err != nil {
			// The code alone: the text varies from try to try, and each change is a fact in the journal.
			s.sh.Log.Debug("kubelet does not list its pods", "cause", err)
			s.ledger.NotListed(status.Code(err).String() + " at " + words.Valid(s.podResourcesSocket()))
			return
		}
		s.ledger.ListedAs(asked, listing)
		s.ledger.ListedClaims(asked, claimed)
	}
}

func (s *service) podResourcesSocket() string {
	return filepath.Join(s.cfg.KubeletDir, "pod-resources", "kubelet.sock")
}

func (s *service) list(ctx context.Context) (listing []core.Held, claimed []core.Claimed, err error) {
	ctx, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	pods, err := deviceplugin.ListPods(ctx, s.podResourcesSocket())
	if err != nil {
		return nil, nil, err
	}
	for _, pod := range pods {
		name := pod.GetNamespace() + "/" + pod.GetName()
		for _, container := range pod.GetContainers() {
			claimed = append(claimed, claims.Listed(name, container)...)
			for _, devices := range container.GetDevices() {
				for _, id := range devices.GetDeviceIds() {
					listing = append(listing, core.Held{Pod: name, Label: core.Label{Resource: devices.GetResourceName(), Name: id}})
				}
			}
		}
	}
	return listing, claimed, nil
}
