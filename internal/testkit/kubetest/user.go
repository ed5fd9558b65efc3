package kubetest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// Admins is the group that may do anything.
const Admins = "system:masters"

const (
	auditLog  = "audit.log"
	usersOnly = "kubetest:audited"
	// auditPolicy logs each request of a [User] once, before it is served.
	auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete, Panic]
rules:
- {level: Metadata, userGroups: ["` + usersOnly + `"]}
`
)

// User is an identity whose requests the server records.
type User struct {
	Name       string
	Kubeconfig string // the path of its kubeconfig
	Config     *rest.Config

	server *Server
}

// AddUser makes an identity. Unless it is one of the [Admins], it may do only what RBAC grants it.
func (s *Server) AddUser(t testing.TB, name string, groups ...string) *User {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	account, err := s.env.AddUser(envtest.User{Name: name, Groups: append([]string{usersOnly}, groups...)}, nil)
	bustest.Must(t, err)
	kubeconfig, err := account.KubeConfig()
	bustest.Must(t, err)
	u := &User{Name: name, Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), Config: account.Config(), server: s}
	bustest.Must(t, os.WriteFile(u.Kubeconfig, kubeconfig, 0o600))
	return u
}

// Request is one line of the server's audit log.
type Request struct {
	Verb     string // get, list, watch, create, update, patch or delete
	Resource string // such as configmaps
	At       time.Time
}

// Requests returns all that the server has received from the user, refused or not.
func (u *User) Requests(t testing.TB) (requests []Request) {
	t.Helper()
	log, err := os.ReadFile(u.server.path(auditLog))
	bustest.Must(t, err)
	log = log[:bytes.LastIndexByte(log, '\n')+1] // the last line may be half written
	for line := range bytes.Lines(log) {
		if !bytes.Contains(line, []byte(`"username":"`+u.Name+`"`)) {
			continue
		}
		var entry struct {
			Verb                     string
			ObjectRef                struct{ Resource string }
			RequestReceivedTimestamp time.Time
		}
		bustest.Must(t, json.Unmarshal(line, &entry))
		requests = append(requests, Request{entry.Verb, entry.ObjectRef.Resource, entry.RequestReceivedTimestamp})
	}
	return requests
}
