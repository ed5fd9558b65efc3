//go:build cluster

package cluster

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/role"
)

// checkCredentials searches all that is mounted in each pod, for the bus's credentials and for Kubernetes'.
func (c *cluster) checkCredentials() {
	const search = `find / \( -path /proc -o -path /sys -o -path /usr -o -name dev -o -type d ! -readable \) -prune -o \( -name nats.json -o -name token -type l \) -print`
	for service := range c.servicePods() {
		var want []string
		for _, r := range role.All() {
			if service == string(r) || service == string(role.Bus) {
				want = append(want, stateDir.Credential(r))
			}
		}
		if service == string(role.Cmwriter) || service == string(role.Allocator) {
			want = append(want, "/run/secrets/kubernetes.io/serviceaccount/token")
		}
		got := strings.Fields(c.exec(service, "sh", "-c", search))
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(got, want) {
			c.Errorf("the %s can see %v, want %v", service, got, want)
		}
	}
}

// privileged lists the services that are privileged or see the host's processes.
func (c *cluster) privileged() (services []string) {
	for service, pod := range c.servicePods() {
		if security := pod.Spec.Containers[0].SecurityContext; security.Privileged != nil || pod.Spec.HostPID {
			services = append(services, service)
		}
	}
	slices.Sort(services)
	return services
}

func (c *cluster) may(service role.Role, access authorizationv1.ResourceAttributes) bool {
	review, err := c.api.AuthorizationV1().SubjectAccessReviews().Create(c.Context(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:kube-system:npuguard-" + string(service), ResourceAttributes: &access},
	}, metav1.CreateOptions{})
	c.must(err)
	return review.Status.Allowed
}

func (c *cluster) checkRights() {
	if got, want := c.privileged(), []string{"detector", "hookrunner", "resetter"}; !slices.Equal(got, want) {
		c.Errorf("%v are privileged, want %v", got, want)
	}
	for _, right := range []struct {
		access authorizationv1.ResourceAttributes
		holder role.Role
	}{
		{authorizationv1.ResourceAttributes{Verb: "update", Resource: "configmaps", Namespace: system}, role.Cmwriter},
		{authorizationv1.ResourceAttributes{Verb: "patch", Resource: "nodes", Subresource: "status"}, role.Cmwriter},
		{authorizationv1.ResourceAttributes{Verb: "patch", Resource: "pods"}, role.Allocator},
		{authorizationv1.ResourceAttributes{Verb: "get", Resource: "nodes"}, role.Allocator},
		{authorizationv1.ResourceAttributes{Verb: "list", Resource: "configmaps", Namespace: "default"}, ""},
		{authorizationv1.ResourceAttributes{Verb: "list", Resource: "secrets", Namespace: system}, ""},
		{authorizationv1.ResourceAttributes{Verb: "patch", Resource: "nodes"}, ""},
		{authorizationv1.ResourceAttributes{Verb: "get", Resource: "nodes", Subresource: "proxy"}, ""},
		{authorizationv1.ResourceAttributes{Verb: "delete", Resource: "pods"}, ""},
		{authorizationv1.ResourceAttributes{Verb: "create", Resource: "pods", Subresource: "eviction"}, ""},
	} {
		for _, service := range []role.Role{role.Cmwriter, role.Allocator} {
			if got := c.may(service, right.access); got != (service == right.holder) {
				c.Errorf("may the %s %+v? %t", service, right.access, got)
			}
		}
	}
}

// checkNothingRefused looks for what only a refusal would leave undone, and for refusals in the logs.
func (c *cluster) checkNothingRefused() {
	c.await("the Node's annotation", func() bool { return c.nodeObject().Annotations["baseDeviceInfos"] != "" })
	logs, err := filepath.Glob("/var/log/pods/" + system + "_*/*/*.log")
	c.must(err)
	for line := range strings.Lines(c.run(append([]string{"cat"}, logs...)...)) {
		stamp, _, _ := strings.Cut(line, " ")
		at, _ := time.Parse(time.RFC3339Nano, stamp) // a line with none is never excused
		if excused := at.After(c.rightsUnread[0]) && at.Before(c.rightsUnread[1]); strings.Contains(line, "forbidden") && !excused {
			c.Errorf("a service was refused something: %s", line)
		}
	}
}
