package option

import (
	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
)

// A3 adds the flags of what only an A3 node has.
func A3(flags *pflag.FlagSet) (lingquLibrary *string, singleDie *bool) {
	return flags.String("lingqu-library", "", "`path` of liblingqu-dcmi.so, which reads an A3's switches, trusted as given (default: search as for libdcmi.so)"),
		flags.Bool("single-die", false, "on A3, let the two chips of a card go to different containers")
}

// Driver adds the flags that choose the driver, and returns what reads them once they are parsed.
// Given that, [worker.New] starts no process and touches no file, so the driver may be installed later.
func Driver(flags *pflag.FlagSet) func(statedir.Dir) worker.Config {
	kind := flags.String("driver", string(worker.DCMI), "`name` of the driver: dcmi for Huawei's, or sim for the chips of \"npuguard sim serve\"")
	library := flags.String("dcmi-library", "", "`path` of libdcmi.so, trusted as given (default: search LD_LIBRARY_PATH and the driver's folders)")
	// A simulated library has no part in /proc, so a test of it stands in for that too.
	proc := flags.String("proc-dir", "", "`folder` in place of /proc")
	flags.Lookup("proc-dir").Hidden = true
	return func(dir statedir.Dir) worker.Config {
		return worker.Config{Kind: worker.Kind(*kind), Library: *library, StateDir: dir, ProcDir: *proc}
	}
}
