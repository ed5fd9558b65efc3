package allocator

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
	"github.com/npuguard/npuguard/services/allocator/deviceplugin"
)

const (
	// listLimit is how long kubelet may take to list its pods, in real time.
	listLimit = 5 * time.Second
	// lookGap keeps a storm of pod changes under kubelet's rate limit, which the fence's question shares.
	lookGap = 50 * time.Millisecond
)

// chipResources returns the resource name of each product. Usage goes by all of them, so it needs no inventory.
func chipResources() []string {
	names := []string{product.Of(pb.Product_PRODUCT_UNSPECIFIED).Resource()}
	for _, spec := range product.All() {
		if !slices.Contains(names, spec.Resource()) {
			names = append(names, spec.Resource())
		}
	}
	return names
}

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
	listing, err := s.list(ctx)
	return func(*shell.Step) {
		s.lookedAt = &asked
		if err != nil {
			// The code alone: the text varies from try to try, and each change is a fact in the journal.
			s.sh.Log.Debug("kubelet does not list its pods", "cause", err)
			s.ledger.NotListed(status.Code(err).String() + " at " + words.Valid(s.podResourcesSocket()))
			return
		}
		s.ledger.Listed(asked, listing)
	}
}

func (s *service) podResourcesSocket() string {
	return filepath.Join(s.cfg.KubeletDir, "pod-resources", "kubelet.sock")
}

func (s *service) list(ctx context.Context) (core.Listing, error) {
	ctx, cancel := context.WithTimeout(ctx, listLimit)
	defer cancel()
	pods, err := deviceplugin.ListPods(ctx, s.podResourcesSocket())
	if err != nil {
		return nil, err
	}
	listing := core.Listing{}
	for _, pod := range pods {
		name := pod.GetNamespace() + "/" + pod.GetName()
		for _, container := range pod.GetContainers() {
			for _, devices := range container.GetDevices() {
				if !slices.Contains(s.resources, devices.GetResourceName()) {
					continue
				}
				for _, id := range devices.GetDeviceIds() {
					if _, n, ok := npu.ParseChipName(id); ok {
						listing[name] = append(listing[name], core.DeviceID(n))
					}
				}
			}
		}
	}
	return listing, nil
}
