package kubetest

import (
	"regexp"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// Permissions reads the table under that heading in a page of the manual. A resource's API group follows its first dot.
func Permissions(page string) (rules []rbacv1.PolicyRule) {
	_, table, _ := strings.Cut(page, "## Permissions")
	table, _, _ = strings.Cut(table, "\n#")
	verb := regexp.MustCompile("[a-z]+")
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)`.*\\| (`.*`) \\|$").FindAllStringSubmatch(table, -1) {
		resource, group, _ := strings.Cut(row[1], ".")
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verb.FindAllString(row[2], -1)})
	}
	return rules
}

// Grant gives a group the rules in every namespace, and returns once they are in force.
func (s *Server) Grant(t testing.TB, group string, rules []rbacv1.PolicyRule) {
	t.Helper()
	if len(rules) == 0 {
		t.Fatalf("no rule to grant to %s", group)
	}
	name := metav1.ObjectMeta{Name: group}
	_, err := s.Client.RbacV1().ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: name, Rules: rules}, metav1.CreateOptions{})
	bustest.Must(t, err)
	_, err = s.Client.RbacV1().ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: group},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: group}},
	}, metav1.CreateOptions{})
	bustest.Must(t, err)
	question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		Groups:             []string{group},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Group: rules[0].APIGroups[0], Resource: rules[0].Resources[0], Verb: rules[0].Verbs[0]},
	}}
	bustest.Eventually(t, "the rules of "+group+" to be in force", func() bool {
		answer, err := s.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), question, metav1.CreateOptions{})
		bustest.Must(t, err)
		return answer.Status.Allowed
	})
}
