package bustest

import (
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
)

// Expire removes the entries before a sequence, as the bus does with age.
func (n *Node) Expire(before uint64) {
	t := n.t
	t.Helper()
	cred, err := bus.ReadCredential(n.Dir.Credential(role.Bus))
	Must(t, err)
	nc, err := nats.Connect(cred.URL, nats.UserInfo(cred.User, cred.Password), nats.Timeout(Patience))
	Must(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(Patience))
	Must(t, err)
	journal, err := js.Stream(t.Context(), "JOURNAL")
	Must(t, err)
	Must(t, journal.Purge(t.Context(), jetstream.WithPurgeSequence(before)))
}
