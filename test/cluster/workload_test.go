//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	sayChips = `echo "$ASCEND_VISIBLE_DEVICES"`
	stay     = "; trap exit TERM; sleep 3600 & wait"
	holdOn   = sayChips + stay
)

func workload(chips int64, script string) corev1.PodSpec {
	return workloadOf(limit(resource, chips), script)
}

func limit(name corev1.ResourceName, units int64) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Limits: corev1.ResourceList{name: *quantity.NewQuantity(units, quantity.DecimalSI)}}
}

func workloadOf(needs corev1.ResourceRequirements, script string) corev1.PodSpec {
	return corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{
		Name: "main", Image: "localhost/busybox:test", Command: []string{"sh", "-c", script}, Resources: needs,
	}}}
}

// createPod makes a pod that holds its chips until it is deleted.
func (c *cluster) createPod(name string, chips int64, annotations map[string]string) {
	c.Helper()
	c.create(metav1.ObjectMeta{Name: name, Annotations: annotations}, workload(chips, holdOn))
}

func (c *cluster) create(meta metav1.ObjectMeta, spec corev1.PodSpec) {
	c.Helper()
	_, err := c.api.CoreV1().Pods(metav1.NamespaceDefault).Create(c.Context(), &corev1.Pod{ObjectMeta: meta, Spec: spec}, metav1.CreateOptions{})
	c.must(err)
}

// createJob makes a Job that takes one chip and ends, and returns the name of its first pod.
func (c *cluster) createJob(name string) string {
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: workload(1, sayChips)}}}
	_, err := c.api.BatchV1().Jobs(metav1.NamespaceDefault).Create(c.Context(), job, metav1.CreateOptions{})
	c.must(err)
	var pods []corev1.Pod
	c.await("the Job's pod", func() bool {
		pods = c.pods(metav1.NamespaceDefault, batchv1.JobNameLabel+"="+name)
		return len(pods) > 0
	})
	return pods[0].Name
}

// bind does what a scheduler does whose view of the node is a moment old.
func (c *cluster) bind(pod string) {
	binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod}, Target: corev1.ObjectReference{Kind: "Node", Name: c.node}}
	c.must(c.api.CoreV1().Pods(metav1.NamespaceDefault).Bind(c.Context(), binding, metav1.CreateOptions{}))
}

func (c *cluster) deletePods(names ...string) {
	c.run(append([]string{"kubectl", "delete", "pod"}, names...)...)
}

// pods also serves clean-ups, for which the test's context has ended.
func (c *cluster) pods(namespace, selector string) []corev1.Pod {
	c.Helper()
	list, err := c.api.CoreV1().Pods(namespace).List(context.WithoutCancel(c.Context()), metav1.ListOptions{LabelSelector: selector})
	c.must(err)
	return list.Items
}

func (c *cluster) awaitNoPods(namespace string) {
	c.await("the pods of "+namespace+" to go", func() bool { return len(c.pods(namespace, "")) == 0 })
}

func (c *cluster) pod(name string) *corev1.Pod {
	c.Helper()
	pod, err := c.api.CoreV1().Pods(metav1.NamespaceDefault).Get(c.Context(), name, metav1.GetOptions{})
	c.must(err)
	return pod
}

// awaitOutput waits until the pod runs, and returns what its process has said.
func (c *cluster) awaitOutput(name string) string {
	c.Helper()
	var said string
	c.await(name+" to run", func() bool {
		switch status := c.pod(name).Status; status.Phase {
		case corev1.PodFailed:
			c.Fatalf("%s failed: %s", name, status.Message)
		case corev1.PodRunning:
			log, err := c.api.CoreV1().Pods(metav1.NamespaceDefault).GetLogs(name, &corev1.PodLogOptions{}).DoRaw(c.Context())
			c.must(err)
			said = string(log)
		default:
		}
		return said != ""
	})
	return strings.TrimSpace(said)
}

// awaitChips waits until the pod runs, and returns the names of the chips that its process was given, sorted.
func (c *cluster) awaitChips(name string) (chips []string) {
	c.Helper()
	for _, id := range split(c.awaitOutput(name)) {
		chips = append(chips, "Ascend910-"+id)
	}
	slices.Sort(chips)
	return chips
}

// awaitUnschedulable waits until the scheduler has turned the pod down for want of chips.
func (c *cluster) awaitUnschedulable(name string) {
	c.Helper()
	c.awaitTurnedDown(name, "Insufficient "+resource)
}

func (c *cluster) awaitTurnedDown(name, why string) {
	c.Helper()
	c.await(name+" to be turned down", func() bool {
		pod := c.pod(name)
		if pod.Spec.NodeName != "" {
			c.Fatalf("%s was scheduled, and is %s", name, pod.Status.Phase)
		}
		return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
			return strings.Contains(condition.Message, why)
		})
	})
}

// life changes if the pod is replaced or its container stops.
func life(pod corev1.Pod) string {
	text := fmt.Sprint(pod.Name, " ", pod.Status.Phase)
	for _, s := range pod.Status.ContainerStatuses {
		text += fmt.Sprint(" ", s.ContainerID, " restarts=", s.RestartCount, " running=", s.State.Running != nil)
	}
	return text
}

// stillRuns also asks the container itself, since a kubelet that has just started may not have reported yet.
func (c *cluster) stillRuns(before *corev1.Pod) {
	c.Helper()
	c.run("kubectl", "exec", before.Name, "--", "sh", "-c", "true")
	if was, is := life(*before), life(*c.pod(before.Name)); is != was {
		c.Fatalf("a running pod was disturbed:\nwas %s\n is %s", was, is)
	}
}
