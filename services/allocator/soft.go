package allocator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/bus/shell"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/access"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// serveSoft gives the chip that Volcano chose, and the files that keep the pod to its quotas.
func (s *service) serveSoft(ctx context.Context, r request) (access.Edits, error) {
	if s.jobs.quotas == nil {
		return access.Edits{}, errors.New("the chips are shared by quota, and the allocator has no --soft-share-dir")
	}
	// Volcano's order is not enough: pods that ask for as many devices may differ in their other quotas, and in their job.
	pod, err := s.nextInLine(ctx, len(r.devices), s.arrivals(ctx))
	if err != nil {
		return access.Edits{}, err
	}
	if pod == nil {
		return access.Edits{}, fmt.Errorf("no pod waits for %d%% of a chip that Volcano chose: "+
			"a pod needs schedulerName volcano, and one container must ask for the whole aicoreQuota", len(r.devices))
	}
	if err := s.markServed(ctx, pod); err != nil {
		return access.Edits{}, err
	}
	edits, err := s.share(ctx, r, pod)
	if err != nil {
		return access.Edits{}, fmt.Errorf("the share of %s: %w", pod.GetName(), err)
	}
	return edits, nil
}

// share writes the files after the grant, and outside the gate: the grant keeps a reset away, and a slow disk holds up no fence.
func (s *service) share(ctx context.Context, r request, pod *core.Pod) (access.Edits, error) {
	devices := deviceIDs(r.devices)
	chip, err := askAfresh(ctx, s, func(step *shell.Step) (*pb.Chip, error) {
		if err := s.ledger.Renamed(r.devices); err != nil {
			s.ledger.PassOver(pod)
			return nil, err
		}
		return s.ledger.GrantShare(step.Now(), devices, pod)
	})
	if err != nil {
		return access.Edits{}, err
	}
	namespace, _, _ := strings.Cut(pod.GetName(), "/")
	mounts, err := s.jobs.quotas.Give(core.Sharer{UID: pod.GetUid(), Namespace: namespace, Device: slices.Min(devices)}, chip, pod.GetQuota())
	if err != nil {
		_ = s.sh.Do(ctx, func(*shell.Step) { s.ledger.Revoke(devices) }) // or else the grant expires
		return access.Edits{}, err
	}
	edits := access.To(s.cfg.DevDir, r.inventory, []*pb.Chip{chip})
	edits.Mounts = append(edits.Mounts, mounts...)
	return edits, nil
}

func (s *service) updateSharers() {
	if s.jobs.quotas != nil {
		s.jobs.quotas.SetSharers(s.ledger.Sharers())
	}
}
