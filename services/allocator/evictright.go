package allocator

import (
	"context"
	"path"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/words"
)

// This file finds out ahead of any fault whether pods could be evicted.

const (
	// How long it is until the API server is asked again about a right that was granted, and about one that was not.
	recheckGranted = time.Hour
	recheckLacking = 15 * time.Second

	lacksAPI = string(words.Msg("an API server, which --reset-drain=evict needs: set --kubeconfig, or use --reset-drain=hold"))
)

// setEvicts takes whether the resetter may ask for evictions. It belongs to the loop.
func (s *service) setEvicts(evicts bool) {
	if was, _ := s.evicts.get(); evicts != was {
		s.evicts.set(evicts)
		s.evictionAwaits = ""
		s.rightInDoubt.Raise()
	}
}

// keepCheckingRight sends no request while the resetter does not evict.
func (s *service) keepCheckingRight(ctx context.Context) error {
	for ctx.Err() == nil {
		wait, cancel := ctx, func() {}
		if evicts, _ := s.evicts.get(); evicts {
			wait, cancel = s.sh.Clock.WithTimeout(ctx, s.checkRight(ctx))
		}
		wakeup.Wait(wait, s.rightInDoubt)
		cancel()
	}
	return nil
}

// checkRight has readiness say what is lacking, and returns when to ask again. With no answer, the last one stands.
func (s *service) checkRight(ctx context.Context) time.Duration {
	lacks, err := s.lackedRight(ctx)
	if err != nil {
		return recheckLacking
	}
	// Do fails only when the service stops.
	_ = s.sh.Do(ctx, func(*shell.Step) {
		if evicts, _ := s.evicts.get(); evicts && lacks != s.evictionAwaits {
			if s.evictionAwaits = lacks; lacks != "" {
				s.sh.Log.Error("no pod can be evicted", "lacking", lacks)
			}
		}
	})
	if lacks != "" {
		return recheckLacking
	}
	return recheckGranted
}

// lackedRight names what an eviction needs and the allocator does not have, with the fix; or nothing.
func (s *service) lackedRight(ctx context.Context) (string, error) {
	if s.cfg.Kube == nil {
		return lacksAPI, nil
	}
	var refused []string
	for _, need := range kube.EvictionAccess() {
		allowed, err := s.cfg.Kube.May(ctx, need)
		if err != nil {
			return "", err
		}
		if !allowed {
			refused = append(refused, need.Verb+" "+path.Join(need.Resource, need.Subresource))
		}
	}
	if len(refused) == 0 {
		return "", nil
	}
	return "the right to " + strings.Join(refused, " and ") + ", which --reset-drain=evict needs: " +
		"grant it by a ClusterRole, as the chart's resets.drain=evict does, or use --reset-drain=hold", nil
}
