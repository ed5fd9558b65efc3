package option

import (
	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/config/topofiles"
	"github.com/npuguard/npuguard/internal/model/topology"
)

// Topology adds the flags of what only an A5 node has.
func Topology(flags *pflag.FlagSet) (nicMap, dir *string) {
	return flags.String("nic-map", topofiles.NICMapPath, "on A5, the `file` that names each chip's host NICs; it need not exist"),
		flags.String("topology-dir", topology.DriverDir, "on A5, the `directory` in which the driver's topology files are read")
}
