package serve

import (
	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/host/footprint"
)

// DriverWorker is the command of the processes that make driver calls.
func DriverWorker() *cobra.Command {
	return &cobra.Command{
		Use:    worker.Subcommand,
		Short:  "Make driver calls for the service that started this process",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			footprint.Shrink()
			// SIGTERM is caught and goes unheeded. A service manager sends it to every process
			// of a unit, and the parent may still need this one to put detached chips back.
			return worker.Serve()
		},
	}
}
