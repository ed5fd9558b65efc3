package allocator

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/services/allocator/claims"
	"github.com/npuguard/npuguard/services/allocator/core"
	"github.com/npuguard/npuguard/services/allocator/quota"
)

// Pod annotations. Volcano also writes its choice of chips under the name of the resource.
const (
	annotationDevices = "huawei.com/kltDev"
	annotationReal    = "huawei.com/AscendReal"
	annotationQueued  = "predicate-time"
	// served is the predicate-time of a pod that has had its turn.
	served = "18446744073709551615"
)

func (s *service) ownPods() string { return podsOf(s.sh.Bus.Node()) }

// bookPods takes the feed's news to the books, whenever they can be saved.
func (s *service) bookPods(ctx context.Context) error {
	for wakeup.Wait(ctx, s.feed.arrived) {
		// Do fails only when the service stops.
		_ = s.sh.Do(ctx, func(*shell.Step) {
			for _, book := range s.feed.take() {
				if book(s) {
					s.podsChanged.set(struct{}{})
					s.look.Raise()
				}
			}
		})
	}
	return nil
}

func podName(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

func (s *service) readPods(all []*corev1.Pod) []*core.Pod {
	return pick.All(pick.Each(all, s.readPod), func(pod *core.Pod) bool { return pod != nil })
}

// readPod returns nil for a pod that has ended or has nothing to do with chips.
func (s *service) readPod(object *corev1.Pod) *core.Pod {
	status := object.Status
	if status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed || status.Reason == "UnexpectedAdmissionError" {
		return nil
	}
	names, _ := s.names.get()
	given, annotated := object.Annotations[annotationReal]
	pod := &core.Pod{
		Name: podName(object), Uid: string(object.UID), Real: chipNumbers(names, given), Annotated: annotated && !rankOwed(names, object.Annotations),
		Admitted: status.StartTime != nil, Leaving: object.DeletionTimestamp != nil, HostIp: status.HostIP, Quota: quota.Of(object),
	}
	pod.Claims = claims.OfPod(object)
	pod.ClaimsPrepared = len(pod.Claims) > 0 && status.Phase == corev1.PodRunning
	resources := askedFor(object, names)
	for _, resource := range resources {
		asks := func(c corev1.Container) uint32 {
			limit := c.Resources.Limits[corev1.ResourceName(resource)]
			return uint32(min(limit.Value(), int64(unit.MaxUnits)))
		}
		for _, c := range object.Spec.Containers {
			pod.Asks += asks(c)
		}
		if slices.ContainsFunc(object.Spec.Containers, func(c corev1.Container) bool { return asks(c) > 0 }) && !unit.IsVNPUResource(resource) {
			pod.Chosen = chosenChips(names, resource, object.Annotations[resource])
		}
		var sidecars uint32
		for _, c := range object.Spec.InitContainers {
			if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
				pod.Asks, sidecars = pod.Asks+asks(c), sidecars+asks(c)
			} else if asks(c) > 0 && status.Phase != corev1.PodRunning {
				pod.Initializing, pod.InitAsks = true, max(pod.InitAsks, sidecars+asks(c))
			}
		}
	}
	if len(resources) > 0 && len(pick.All(resources, unit.IsVNPUResource)) == len(resources) {
		pod.Annotated = s.ranked(object) // it gets no other annotation
	}
	// A pod whose choice is unreadable has its turn too, and is then told why it is refused.
	readCores(object, pod)
	placed := len(pod.Chosen) > 0 || pod.GetCores().GetFlaw() != ""
	if queued := object.Annotations[annotationQueued]; placed && !pod.Leaving && queued != served {
		nanos, err := strconv.ParseUint(queued, 10, 64)
		if err != nil {
			nanos = math.MaxUint64
		}
		pod.Queued = &nanos
	}
	if pod.Asks == 0 && !pod.Initializing {
		if len(pod.Real)+len(pod.Claims) == 0 {
			return nil
		}
		pod.OtherResource = len(pod.Real) > 0 && slices.ContainsFunc(object.Spec.Containers, asksForDevices)
	}
	return pod
}

// askedFor lists the resources of any unit that the pod's containers name, however the node is divided now.
func askedFor(object *corev1.Pod, names core.Names) (resources []string) {
	chips := names.Resources()
	for _, c := range slices.Concat(object.Spec.InitContainers, object.Spec.Containers) {
		for name, limit := range c.Resources.Limits {
			if r := string(name); !limit.IsZero() && (slices.Contains(chips, r) || r == unit.CoreResource || unit.IsVNPUResource(r)) {
				resources = append(resources, r)
			}
		}
	}
	slices.Sort(resources)
	return slices.Compact(resources)
}

// chosenChips reads Volcano's choice. For cores it is bare numbers, or one number and a template, as in `0-vir02`.
func chosenChips(names core.Names, resource, list string) (numbers []uint32) {
	if resource != unit.CoreResource {
		return chipNumbers(names, list)
	}
	for item := range strings.SplitSeq(list, ",") {
		number, _, _ := strings.Cut(strings.TrimSpace(item), "-")
		if id, ok := npu.ParseChipNumber(number); ok && len(numbers) < npu.MaxChips {
			numbers = append(numbers, uint32(id))
		}
	}
	return numbers
}

// asksForDevices reports whether a container asks for any extended resource.
func asksForDevices(c corev1.Container) bool {
	for resource, limit := range c.Resources.Limits {
		if strings.Contains(string(resource), "/") && !limit.IsZero() {
			return true
		}
	}
	return false
}

// chipNumbers reads a list of units' names as their chips, and leaves out what is none. Parts of one chip count once.
func chipNumbers(names core.Names, list string) (numbers []uint32) {
	for name := range strings.SplitSeq(list, ",") {
		for _, id := range names.Units(strings.TrimSpace(name)) {
			if chip := uint32(id.Chip()); len(numbers) < npu.MaxChips && (id.Kind() == unit.Whole || !slices.Contains(numbers, chip)) {
				numbers = append(numbers, chip)
			}
		}
	}
	return numbers
}
