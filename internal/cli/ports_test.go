package cli

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// MindCluster's components listen on the host at 11251 to 11257, and exit if their port is taken.
// Earlier releases of our services hold 11252 to 11258, and share a host with these during an upgrade.
func TestDefaultPortsAreOursAlone(t *testing.T) {
	owners := map[uint16]string{}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			address, err := netip.ParseAddrPort(f.DefValue)
			if err != nil || address.Port() == 0 {
				return
			}
			port, owner := address.Port(), cmd.Name()+" --"+f.Name
			if strings.HasPrefix(owner, "run --bus") {
				return // it is handed to the bus
			}
			if port >= 11251 && port <= 11258 && owner != "run --http-listen" {
				t.Errorf("%s is %d by default", owner, port)
			}
			if other, taken := owners[port]; taken {
				t.Errorf("%s and %s are both %d by default", owner, other, port)
			}
			owners[port] = owner
		})
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRoot())
	if owners[11251] != "run --http-listen" || len(owners) <= len(services()) {
		t.Errorf("run must take the place of Huawei's plugin on 11251, and each service needs a port: %v", owners)
	}
}
