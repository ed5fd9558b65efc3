package allocator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/core"
)

// annotateRetry is the wait after a pod could not be annotated.
const annotateRetry = 5 * time.Second

// chores is the pods that wait for their annotations.
type chores struct {
	inventory *pb.Inventory
	due       []core.Assignment
	unmarked  []*core.Pod // served, and no longer say so
}

func (s *service) updateChores() {
	old, _ := s.chores.get()
	due, unmarked := s.ledger.Unannotated(), s.ledger.Unmarked()
	if !slices.Equal(unmarked, old.unmarked) || !slices.EqualFunc(due, old.due, func(a, b core.Assignment) bool {
		return proto.Equal(a.Pod, b.Pod) && slices.Equal(a.Devices, b.Devices) && slices.Equal(a.Real, b.Real) &&
			pick.Same(a.Chips, b.Chips)
	}) {
		s.chores.set(chores{s.ledger.Inventory(), due, unmarked})
	}
}

func (s *service) keepAnnotating(ctx context.Context) error {
	type patch struct {
		uid      string
		unranked bool
	}
	// For the pods that are due: whether the patch went through, which the watch has yet to show.
	tried := map[patch]bool{}
	for ctx.Err() == nil {
		c, changed := s.chores.get()
		before, failed := tried, !s.markAgain(ctx, c.unmarked)
		tried = map[patch]bool{}
		for _, a := range c.due {
			p := patch{a.Pod.GetUid(), rankWaits(a)}
			done, again := before[p]
			if !done {
				err := s.announce(ctx, c.inventory, a)
				if done = err == nil; !done && !again && ctx.Err() == nil {
					s.sh.Log.Warn("cannot annotate a pod with its chips; will keep trying", "pod", a.Pod.GetName(), "cause", err)
				}
			}
			tried[p], failed = done, failed || !done
		}
		wait, cancel := ctx, func() {}
		if failed {
			wait, cancel = s.sh.Clock.WithTimeout(ctx, annotateRetry)
		}
		wakeup.Wait(wait, changed)
		cancel()
	}
	return nil
}

// markAgain reports whether each patch went through.
func (s *service) markAgain(ctx context.Context, pods []*core.Pod) (done bool) {
	done = true
	for _, pod := range pods {
		if err := s.annotate(ctx, pod, map[string]string{annotationQueued: served}); err == nil {
			s.sh.Log.Info("restored the predicate-time of a pod that has been served", "pod", pod.GetName())
		} else if done = false; ctx.Err() == nil {
			s.sh.Log.Warn("cannot restore the predicate-time of a pod that has been served; will keep trying", "pod", pod.GetName(), "cause", err)
		}
	}
	return done
}

// announce tells Volcano, ClusterD and Ascend Operator what a pod was given.
func (s *service) announce(ctx context.Context, inventory *pb.Inventory, a core.Assignment) error {
	annotations := map[string]string{}
	if len(a.Devices) > 0 {
		annotations[annotationDevices], annotations[annotationReal] = strings.Join(a.Devices, ","), strings.Join(a.Real, ",")
	}
	if key := rankKeyFor(inventory, a); key != "" && !rankWaits(a) {
		address, err := s.nodeAddress(ctx, a.Pod)
		if err != nil {
			return err
		}
		value, err := json.Marshal(rankOf(inventory, a, address))
		if err != nil {
			return err
		}
		annotations[key] = string(value)
	}
	if len(annotations) == 0 {
		return nil
	}
	return s.annotate(ctx, a.Pod, annotations)
}

// annotate sends the UID too, so that the API server refuses the patch for another pod of the same name.
func (s *service) annotate(ctx context.Context, pod *core.Pod, annotations map[string]string) error {
	type metadata struct {
		UID         string            `json:"uid"`
		Annotations map[string]string `json:"annotations"`
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": {pod.GetUid(), annotations}})
	if err != nil {
		return err
	}
	namespace, name, _ := strings.Cut(pod.GetName(), "/")
	_, err = s.cfg.Kube.Pods(namespace).Patch(ctx, name, patch)
	return err
}

// nodeAddress asks for the Node only if kubelet has not yet put its address in the pod's status.
func (s *service) nodeAddress(ctx context.Context, pod *core.Pod) (string, error) {
	if pod.GetHostIp() != "" {
		return pod.GetHostIp(), nil
	}
	node, err := s.cfg.Kube.Nodes().Get(ctx, s.sh.Bus.Node())
	if err != nil {
		return "", fmt.Errorf("read the node's address: %w", err)
	}
	for _, a := range node.Status.Addresses {
		if a.Type == corev1.NodeInternalIP {
			return a.Address, nil
		}
	}
	return "", errors.New("the node has no InternalIP")
}
