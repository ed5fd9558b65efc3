// Package jobdir has what is common to the folders that are kept on the host for jobs: a job's name, and safe writing.
package jobdir

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Labels lists those that may name a pod's job. The first that is present counts.
func Labels() []string {
	return []string{"volcano.sh/job-name", "training.kubeflow.org/job-name", "deploy-name"}
}

// JobOf returns the name of the pod's job, or "".
func JobOf(pod *corev1.Pod) string {
	for _, label := range Labels() {
		if job, present := pod.Labels[label]; present {
			return job
		}
	}
	return ""
}

// Valid reports whether a job could have these names. Neither then has a slash, and the namespace has no dot.
func Valid(namespace, job string) bool {
	return job != "" && len(validation.IsDNS1123Label(namespace))+len(validation.IsValidLabelValue(job)) == 0
}
