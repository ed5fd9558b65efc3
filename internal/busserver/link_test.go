package busserver_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/busserver"
	"github.com/npuguard/npuguard/internal/bustest"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/role"
)

func TestAWayToTheHubThatCannotWorkIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	keys := hub.Keys(dir)
	bustest.Must(t, keys.Configure(hub.Plan{Servers: []string{"127.0.0.1"}, Ports: hub.DefaultPorts(), StoreDir: dir}))
	issue := func(r role.Role, name string) string {
		text, err := keys.Issue(hub.Identity{Role: r, Name: name}, 0)
		bustest.Must(t, err)
		path := filepath.Join(dir, string(r)+name)
		bustest.Must(t, os.WriteFile(path, text, 0o600))
		return path
	}
	const url = "tls://127.0.0.1:7422"
	own := issue(hub.NodeRole, "n")
	for access, want := range map[hub.Access]string{
		{}: "",
		{URL: url, Credential: own, CA: keys.CA()}:           "",
		{URL: url, Credential: filepath.Join(dir, "coming")}: "",
		{URL: url}: "needs both",
		{URL: "nats://127.0.0.1:7422", Credential: own}:   "write tls://",
		{URL: url, Credential: own, CA: own}:              "no PEM certificate",
		{URL: url, Credential: keys.CA()}:                 "not a credential",
		{URL: url, Credential: issue(hub.NodeRole, "m")}:  "node/m, not of node/n",
		{URL: url, Credential: issue(role.Operator, "n")}: "operator/n, not of node/n",
	} {
		if err := busserver.CheckHub(access, "n"); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, not %q", access, err, want)
		}
	}
}
