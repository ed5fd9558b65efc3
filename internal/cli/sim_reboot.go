package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/driver/simsocket"
	"github.com/npuguard/npuguard/internal/host/statedir"
)

func (s *simCLI) reboot() *cobra.Command {
	cmd := s.order("reboot [CHIP...]", "Reboot the node, which cures every chip but those named",
		`Reboot stops the services of "npuguard run --driver sim", gives them a new boot id, and starts them again.
Processes, resets and every "sim break" end. The chips are back on the bus and free of faults, but those
that are named stay as they were. The real machine is not rebooted.`)
	cmd.Example = `  npuguard sim reboot
  npuguard sim reboot 3   # chip 3's fault outlives it`
	return cmd
}

// rebootable calls run, which supervises a simulated node. When the simulator reboots that node, it
// ends run and starts this program afresh, as the id of a boot is read only once in a process.
func rebootable(ctx context.Context, dir statedir.Dir, run func(context.Context) error) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	ended, rebooted := make(chan struct{}), make(chan bool, 1)
	go func() {
		rebooted <- simsocket.AwaitReboot(watching, simsocket.Path(string(dir)), func() { stop(); <-ended })
	}()
	err := run(running)
	if running.Err() == nil {
		stopWatching()
	}
	close(ended)
	if !<-rebooted || err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return become(ctx, self, os.Args)
}
