package allocator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

const (
	// evictTries is how often one eviction is sent while its trouble may pass. To give up half way leaves pods evicted in vain.
	evictTries = 3
	evictPause = 500 * time.Millisecond // in real time
	// maxObstacleBytes bounds a text that the resetter saves, and that may quote an admission webhook.
	maxObstacleBytes = 400
)

// evict evicts every pod on a held group, or none. It has the gate only while it asks kubelet, never while it waits for the API server.
func (s *service) evict(ctx context.Context, req *pb.EvictRequest) (*pb.EvictResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	// Two requests at once would each count on the same budgets.
	if err := s.evicting.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("another eviction is under way: %w", err)
	}
	defer s.evicting.Release(1)
	if err := s.mayEvict(ctx, req); err != nil {
		return nil, err
	}
	end := time.Now().Add(min(callLimit, s.sh.Clock.Now().Until(stamp.From(req.GetDeadline()))))
	ctx, cancel = context.WithDeadline(ctx, end)
	defer cancel()

	evictees, obstacles := s.findEvictees(ctx, req)
	if len(evictees) > 0 {
		evictees, obstacles = s.rehearse(ctx, req, evictees)
	}
	var evicted []core.Tenant
	if len(evictees) > 0 {
		defer func() { s.reprieve(ctx, evicted) }()
		if s.withdraw(ctx, evictees) { // pods and budgets may have changed meanwhile
			if evictees, obstacles = s.findEvictees(ctx, req); len(evictees) > 0 {
				evictees, obstacles = s.rehearse(ctx, req, evictees)
			}
		}
	}
	resp := &pb.EvictResponse{Obstacles: obstacles}
	for _, t := range evictees {
		err := s.sendEviction(ctx, req, t, false)
		if err == nil {
			s.sh.Log.Info("evicted a pod, to free its group for a reset", "pod", t.Name, "uid", t.UID, "group", req.GetGroup())
			resp.Evicted, evicted = append(resp.Evicted, t.Name), append(evicted, t)
		} else if !gone(err) {
			// The group cannot be freed now, so the rest stay. The next request goes on from here.
			resp.Obstacles = obstacle(t.Name, s.explain(ctx, err))
			break
		}
	}
	return resp, nil
}

func (s *service) mayEvict(ctx context.Context, req *pb.EvictRequest) error {
	_, err := ask(ctx, s.sh, func(step *shell.Step) (struct{}, error) { return struct{}{}, s.ledger.MayEvict(step.Now(), req) })
	return err
}

func obstacle(pod, detail string) []*pb.EvictionObstacle {
	return []*pb.EvictionObstacle{{Pod: pod, Detail: words.Clip(detail, maxObstacleBytes)}}
}

// findEvictees returns the pods that must go, or what stands in the way.
func (s *service) findEvictees(ctx context.Context, req *pb.EvictRequest) ([]core.Tenant, []*pb.EvictionObstacle) {
	if s.cfg.Kube == nil {
		return nil, obstacle("", words.Save("the allocator lacks %v", lacksAPI))
	}
	if !s.inCharge(ctx) {
		return nil, obstacle("", words.Save("kubelet does not take its chips from this allocator, so a new pod could get the group"))
	}
	pods, err := s.cfg.Kube.Pods("").List(ctx, s.ownPods())
	if err != nil {
		return nil, obstacle("", s.explain(ctx, err))
	}
	type finding struct {
		evictees  []core.Tenant
		obstacles []*pb.EvictionObstacle
	}
	tenants := pick.Each(pods, readTenant)
	found, err := askAfresh(ctx, s, func(step *shell.Step) (f finding, _ error) {
		f.evictees, f.obstacles = s.ledger.Evictees(step.Now(), req, tenants)
		return f, nil
	})
	if err != nil {
		return nil, obstacle("", err.Error())
	}
	return found.evictees, found.obstacles
}

// rehearse tries each eviction as a dry run. It returns the pods in the order in which they are to go, or what stands in the way.
func (s *service) rehearse(ctx context.Context, req *pb.EvictRequest, evictees []core.Tenant) (_ []core.Tenant, obstacles []*pb.EvictionObstacle) {
	began, refusals := time.Now(), map[string]error{}
	for _, t := range evictees {
		if refusals[t.Name] = s.sendEviction(ctx, req, t, true); mayPass(refusals[t.Name]) {
			return nil, obstacle("", s.explain(ctx, refusals[t.Name]))
		}
	}
	evictees = slices.DeleteFunc(evictees, func(t core.Tenant) bool { return gone(refusals[t.Name]) })
	// Read last, so that they are as fresh as can be when the evictions begin.
	budgets, err := s.listBudgets(ctx, evictees)
	if err != nil {
		return nil, obstacle("", s.explain(ctx, err))
	}
	for _, t := range evictees {
		if why := cmp.Or(core.BudgetObstacle(t, evictees, budgets), s.explain(ctx, refusals[t.Name])); why != "" {
			obstacles = append(obstacles, obstacle(t.Name, why)...)
		}
	}
	if len(obstacles) > 0 {
		return nil, obstacles
	}
	// The evictions themselves will take no less time than this did.
	if end, _ := ctx.Deadline(); time.Until(end) < time.Since(began) {
		return nil, obstacle("", words.Save("the API server is too slow for all the pods to be evicted in time"))
	}
	return core.GuardedFirst(evictees, budgets), nil
}

// errCalledOff wraps the allocator's own reason to stop.
var errCalledOff = errors.New("the eviction was called off")

// sendEviction is safe to repeat when an answer is lost: the server accepts it for a pod that is being deleted.
func (s *service) sendEviction(ctx context.Context, req *pb.EvictRequest, t core.Tenant, dryRun bool) error {
	namespace, name, _ := strings.Cut(t.Name, "/")
	for try := 1; ; try++ {
		if err := s.mayEvict(ctx, req); err != nil {
			return fmt.Errorf("%w: %w", errCalledOff, err)
		}
		err := s.cfg.Kube.Evict(ctx, namespace, name, types.UID(t.UID), dryRun)
		if !mayPass(err) || try == evictTries || !retry.Pause(ctx, evictPause) {
			return err
		}
	}
}

// gone reports whether there is no such pod any more, or another has its name.
func gone(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsConflict(err) }

// mayPass reports whether the server was busy or out of reach, which is no verdict on the pod.
func mayPass(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return err != nil && !errors.Is(err, errCalledOff)
	}
	return apierrors.IsTimeout(err) || apierrors.IsServiceUnavailable(err) ||
		apierrors.IsTooManyRequests(err) && !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause)
}

// explain puts the failure of a request into words, and says nothing for none.
func (s *service) explain(ctx context.Context, err error) string {
	cause, byBudget := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
	switch {
	case err == nil:
		return ""
	case errors.Is(err, errCalledOff):
		return err.Error()
	case byBudget:
		return words.Save("its budget forbids it. %s", cause.Message)
	case mayPass(err):
		return words.Save("the API server is busy or out of reach: %s", err.Error())
	case apierrors.IsForbidden(err):
		if lacks, _ := s.lackedRight(ctx); lacks != "" {
			s.rightInDoubt.Raise()
			return words.Save("the allocator lacks %v", lacks)
		}
	}
	return words.Save("the API server refuses: %s", err.Error())
}
