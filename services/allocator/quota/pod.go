package quota

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/jobdir"
)

// The pod annotations by which Volcano passes a job's quotas on.
const (
	annotationPrefix = "huawei.com/scheduler.softShareDev."
	annotationCores  = annotationPrefix + "aicoreQuota"
	annotationMemory = annotationPrefix + "hbmQuota"
	annotationPolicy = annotationPrefix + "policy"
)

// policies are in the order of their numbers in the file, from 1.
func policies() []string { return []string{"fixed-share", "elastic", "best-effort"} }

// Of reads a pod's annotations and its job. It returns nil if the pod has none of the three annotations.
// What is sound is filled in even if there is a flaw, since another plugin may have served the pod all the same.
func Of(pod *corev1.Pod) *pb.AllocatorMemory_Quota {
	has := func(key string) bool { _, present := pod.Annotations[key]; return present }
	if !has(annotationCores) && !has(annotationMemory) && !has(annotationPolicy) {
		return nil
	}
	var flaws []string
	bad := func(key, wanted string) {
		if has(key) {
			flaws = append(flaws, fmt.Sprintf("the annotation %s is %.40q, and must be %s", key, pod.Annotations[key], wanted))
		} else {
			flaws = append(flaws, fmt.Sprintf("the annotation %s is missing, and must be %s", key, wanted))
		}
	}
	q := &pb.AllocatorMemory_Quota{Job: jobdir.JobOf(pod)}
	if n, err := strconv.ParseUint(pod.Annotations[annotationCores], 10, 32); err == nil && n >= 1 && n <= 100 {
		q.Cores = uint32(n)
	} else {
		bad(annotationCores, "a percentage from 1 to 100")
	}
	if n, err := strconv.ParseUint(pod.Annotations[annotationMemory], 10, 32); err == nil && n >= 1 {
		q.MemoryMib = n
	} else {
		bad(annotationMemory, "a number of MB from 1 to the chip's memory")
	}
	if policy := pod.Annotations[annotationPolicy]; slices.Contains(policies(), policy) {
		q.Policy = policy
	} else {
		bad(annotationPolicy, "one of "+strings.Join(policies(), ", "))
	}
	if !jobdir.Valid(pod.Namespace, q.GetJob()) {
		flaws = append(flaws, "no label names its job: it needs one of "+strings.Join(jobdir.Labels(), ", "))
	}
	q.Flaw = strings.Join(flaws, "; ")
	return q
}
