//go:build browser

package browser

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/test/rig"
)

// A browser trusts loopback, and withholds some of its features from any other plain address.
func TestPageWorksForAViewerElsewhere(t *testing.T) {
	t.Parallel()
	const inside = "NPUGUARD_TEST_IN_NAMESPACE"
	if os.Getenv(inside) == "" {
		setUp := "ip link set lo up && ip address add " + elsewhere + `/32 dev lo && exec "$@"`
		again := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--net", "sh", "-c", setUp, "sh", os.Args[0], "-test.run", "^"+t.Name()+"$")
		again.Env = append(os.Environ(), inside+"=1")
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("in a network namespace: %v\n%s", err, out)
		}
		return
	}
	n := bench.NewNode(t, rig.Options{SimDriver: true, Resets: true, Args: []string{"--http-listen", elsewhere + ":0"}})
	n.WriteHook("probe", "echo private; exit 1")
	n.WriteConfig(configfile.PluginsName, `[{"pluginName": "probe", "state": "ON", "hooks": ["PreReset"], "timeoutSeconds": 120}]`)
	n.Start()
	bustest.Must(t, n.Chips.Raise(1, stuck))

	b := open(t, n.URL()+"/ui/#chip=1")
	b.await("!isSecureContext")
	b.awaitText(".step", "output only on loopback")
	b.awaitText(".events", "reset")
	b.await(`!document.body.innerText.includes("private")`)
	at := evaluate[int](b, `fetch("data/timeline").then(r => r.json()).then(t => t.resets[0].hooks[0].outputAt)`)
	asked := fmt.Sprintf(`fetch("data/output/%d", {headers: {Authorization: "Bearer %s"}}).then(r => r.status)`, at, pageKey(t, n))
	if status := evaluate[int](b, asked); status != http.StatusForbidden {
		t.Errorf("with a good key, the output was answered with %d", status)
	}
}
