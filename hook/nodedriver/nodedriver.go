// Package nodedriver gives a remote plugin the same [hook.Driver] that the built-in plugins have.
//
// The plugin must run on the node, with the rights that the driver asks for and write access to
// driver/ in npuguard's state directory, where the reset lock is. This is a package of its own
// because it needs cgo, and a plugin that leaves the chips alone does not.
//
// A call into the library can neither be cancelled nor survived if it crashes, so the program
// starts a second copy of itself to make them:
//
//	func main() {
//		nodedriver.RunIfWorker()
//		d, err := nodedriver.New(nodedriver.Config{StateDir: "/var/lib/npuguard"})
//		...
//		err = hook.Serve(ctx, plugin, hook.Options{Driver: d, ...})
//	}
package nodedriver

import (
	"errors"
	"os"

	"github.com/npuguard/npuguard/hook"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/plugin/plugindriver"
)

// Config repeats the flags that npuguard runs with.
type Config struct {
	// StateDir is --state-dir. It is required.
	StateDir string
	// Library is --dcmi-library. If it is empty, the library is searched for.
	Library string
	// Simulated is --driver=sim.
	Simulated bool
}

// RunIfWorker must be the first call of main, or of TestMain. In the copy that makes the driver
// calls it never returns; otherwise it does nothing.
func RunIfWorker() { worker.RunIfChild() }

// New checks the configuration and starts nothing: a missing library is an error of each call. The
// second process starts with the first call, and ends soon after the last or when this one does.
func New(config Config) (hook.Driver, error) {
	if len(os.Args) == 2 && os.Args[1] == worker.Subcommand {
		return nil, errors.New("main must call nodedriver.RunIfWorker before anything else")
	}
	kind := worker.DCMI
	if config.Simulated {
		kind = worker.Sim
	}
	w, err := worker.New(worker.Config{Kind: kind, Library: config.Library, StateDir: statedir.Dir(config.StateDir)})
	if err != nil {
		return nil, err
	}
	return plugindriver.New(w), nil
}
