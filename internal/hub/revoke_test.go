package hub_test

import (
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/testkit/hubtest"
)

// lend does what the issuer does.
func lend(t *testing.T, h *hubtest.Hub, id hub.Identity) hub.Access {
	t.Helper()
	access := h.Access(role.Observer, "replaced")
	text, err := h.Keys.Lend(id, time.Hour)
	bustest.Must(t, err)
	bustest.Must(t, os.WriteFile(access.Credential, text, 0o600))
	return access
}

func admitted(a hub.Access) bool {
	nc, _, err := a.Connect(slog.New(slog.DiscardHandler))
	if err == nil {
		nc.Close()
	}
	return err == nil
}

func TestALentCredentialIsRevokedByItsName(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t, hubtest.Options{})
	node, operator, both := hub.Identity{Role: hub.NodeRole, Name: "a"}, hub.Identity{Role: role.Operator, Name: "a"}, hub.Identity{Role: hub.NodeRole, Name: "c"}
	gone, other := []hub.Access{lend(t, h, node), lend(t, h, node), lend(t, h, operator), lend(t, h, both)}, lend(t, h, hub.Identity{Role: hub.NodeRole, Name: "b"})
	open := connect(t, gone[0])
	bustest.Must(t, h.Keys.RevokeLent(node))
	bustest.Must(t, h.Keys.RevokeLent(operator))
	h.Issue(both.Role, both.Name)
	_, err := h.Keys.Revoke(both, false)
	bustest.Must(t, err)

	bustest.Eventually(t, "the hub to drop the connection", func() bool { return !open.IsConnected() })
	for _, access := range gone {
		bustest.Eventually(t, "the hub to refuse "+access.Credential, func() bool { return !admitted(access) })
	}
	if !admitted(other) {
		t.Error("another node was shut out")
	}
	bustest.Eventually(t, "a later credential to work", func() bool { return admitted(lend(t, h, node)) })
}

func TestABarredNodeStaysOutUntilItIsTakenOffTheList(t *testing.T) {
	t.Parallel()
	h, id := hubtest.Start(t, hubtest.Options{}), hub.Identity{Role: hub.NodeRole, Name: "a"}
	before := lend(t, h, id)
	bustest.Must(t, h.Keys.Bar([]hub.Identity{id}))
	bustest.Must(t, h.Keys.RevokeLent(id)) // lifts no bar
	revoked := time.Now().Unix()           // NATS compares whole seconds
	bustest.Eventually(t, "the hub to refuse it", func() bool { return !admitted(before) && time.Now().Unix() > revoked })
	meanwhile := lend(t, h, id)
	if admitted(meanwhile) {
		t.Error("it came back with a new credential")
	}

	bustest.Must(t, h.Keys.Bar(nil))
	bustest.Eventually(t, "a later credential to work", func() bool { return admitted(lend(t, h, id)) })
	if admitted(before) || admitted(meanwhile) {
		t.Error("a credential that was revoked works again")
	}
}
