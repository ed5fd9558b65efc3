// Command npuguard-cluster is npuguard with the programs that a cluster runs once, and the DRA driver. npuguard hands those commands over to it.
package main

import (
	"os"

	"github.com/npuguard/npuguard/internal/cli"
	"github.com/npuguard/npuguard/internal/hub/issuer"
	"github.com/npuguard/npuguard/services/allocator/dra"
	"github.com/npuguard/npuguard/services/cmwriter/cluster"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], &cli.Cluster{Cmwriter: cluster.Run, Setup: issuer.Setup, Issuer: issuer.Handler, DRAFront: dra.New}))
}
