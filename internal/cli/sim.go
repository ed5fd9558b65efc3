package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/option"
	"github.com/npuguard/npuguard/internal/driver/simsocket"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/view/term"
)

// simTimeout is how long the simulator may take to answer, in real time.
const simTimeout = 30 * time.Second

// simCLI is what the subcommands of "sim" share.
type simCLI struct {
	socket  func() string     // valid once the flags are parsed
	command simulator.Command // filled in by the flags and arguments
}

// send has the simulator carry out the subcommand.
func (s *simCLI) send(cmd *cobra.Command) (simulator.State, error) { return s.sendAs(cmd, cmd.Name()) }

func (s *simCLI) sendAs(cmd *cobra.Command, verb string) (simulator.State, error) {
	ctx, cancel := context.WithTimeout(cmd.Context(), simTimeout)
	defer cancel()
	s.command.Verb = verb
	return simulator.Send(ctx, s.socket(), s.command)
}

func simCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Simulate a node's chips, and make them fail",
		Long: `Sim runs simulated Ascend chips for services started with --driver sim, and steers them.

Start the simulator with "sim serve". The other subcommands reach it through the same
--state-dir, or the socket that ` + simsocket.Env + ` names. CHIP is a physical id or a name,
such as 3 or Ascend910-3, or a list such as 0-3,6. CODE is a fault code in hex.`,
		Example: `  export NPUGUARD_STATE_DIR=/tmp/npuguard
  npuguard sim serve --hardware a3 &
  npuguard run --driver sim --config-dir examples/config -hotReset=2 &
  npuguard sim raise 3 80E18005
  npuguard sim list`,
		GroupID: groupTools,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	dir := option.StateDir(cmd.PersistentFlags())
	s := &simCLI{socket: func() string { return simsocket.Path(string(*dir)) }}
	cmd.AddCommand(s.serve(), s.list(), s.driver(), s.reboot(), s.switchCommand(), s.vnpuCommand())
	cmd.AddCommand(s.faultCommands()...)
	cmd.AddCommand(s.partCommands()...)
	cmd.AddCommand(s.troubleCommands()...)
	return cmd
}

func (s *simCLI) serve() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the simulator until it is signalled",
		Long: `Serve runs a node of healthy, idle chips. They outlive the services, so those can be killed in
the middle of a reset. When the simulator stops, all is forgotten but their die ids and serial numbers.`,
		Args: cobra.NoArgs,
	}
	var config simulator.Config
	flags := cmd.Flags()
	flags.StringVar((*string)(&config.Hardware), "hardware", string(simulator.A2), "`kind` of node: "+choices(simulator.Kinds()))
	flags.BoolVar(&config.Sparse, "sparse", false, "leave gaps between card ids, and make logic ids differ from physical ids")
	flags.BoolVar(&config.OldDriver, "old-driver", false, "take away the calls that early drivers lack")
	flags.DurationVar(&config.BootTime, "boot-time", 5*time.Second, "how long chips take to boot; a reset call blocks for a fifth of it")
	vnpus := flags.StringArray("vnpus", nil, "start with vNPUs, given as `CHIP=TEMPLATE,...` such as 0=vir02,vir04; repeat it for more chips")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if config.VNPUs, err = parseSimVNPUs(*vnpus); err != nil {
			return err
		}
		if config.BootTime <= 0 || config.BootTime > 24*time.Hour {
			return errors.New("--boot-time must be above 0 and at most 24h")
		}
		config.Socket = s.socket()
		sim, err := simulator.Start(config)
		if err != nil {
			return err
		}
		defer sim.Close()
		state := sim.State()
		fmt.Fprintf(cmd.OutOrStdout(), "simulating %s, chips 0 to %d, at %s\n", state.Hardware, len(state.Chips)-1, config.Socket)
		<-cmd.Context().Done()
		return nil
	}
	return cmd
}

func (s *simCLI) list() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show the chips and switches as they really are, and every reset call",
		Args:  cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON, which has each chip's part and the driver's settings too")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		state, err := s.send(cmd)
		if err != nil {
			return err
		}
		if !*asJSON {
			return printSimState(cmd.OutOrStdout(), state)
		}
		return term.JSON(cmd.OutOrStdout(), state, "  ")
	}
	return cmd
}

func printSimState(w io.Writer, state simulator.State) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CHIP\tLOGIC\tCARD\tDEVICE\tSTATE\tFAULTS\tPROCESSES")
	for _, c := range state.Chips {
		phase := string(c.Phase)
		if c.Loss != "" && c.Phase == simulator.Up {
			phase = "lost: " + string(c.Loss)
		} else if c.VNPUs > 0 && c.Phase == simulator.Up {
			phase = fmt.Sprintf("split in %d", c.VNPUs)
		}
		fmt.Fprintf(table, "%d\t%d\t%d\t%d\t%s\t%s\t%s\n", c.ID, c.LogicID, c.Card, c.Device, phase, simCell(c.Codes), simCell(append(c.Processes, c.Openers...)))
	}
	printSimVNPUs(table, state.Chips)
	printSimSwitches(table, state.SwitchFaults)
	if len(state.Resets) > 0 {
		fmt.Fprintln(table, "\nRESET AT\tON CHIP\tCHANNEL\tTOOK DOWN\tRETURNED")
	}
	for _, r := range state.Resets {
		channel := "in-band"
		if r.OutOfBand {
			channel = "out-of-band"
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%d\n", r.At.Format(time.TimeOnly), r.Target, channel, simCell(r.Down), r.Status)
	}
	return table.Flush()
}

func simCell[T any](items []T) string {
	if len(items) == 0 {
		return "-"
	}
	return strings.ReplaceAll(choices(items), " ", "")
}

func choices[T any](items []T) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(items), "[]"), " ", ", ")
}

func (s *simCLI) driver() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "driver",
		Short: "Set how the driver as a whole behaves",
		Long:  "Driver replaces all the settings below at once. With no flag the driver is at its best again.",
		Example: `  npuguard sim driver --absent
  npuguard sim driver --lose-events --list-lag 2s
  npuguard sim driver`,
		Args: cobra.NoArgs,
	}
	d := &s.command.Driver
	flags := cmd.Flags()
	flags.BoolVar(&d.Absent, "absent", false, "fail every call and lose every event")
	flags.IntVar(&d.FailInits, "fail-inits", 0, "fail the next `n` initialisations")
	flags.StringVar((*string)(&d.Privilege), "privilege", string(simulator.HostRoot), "treat `callers` as root, privileged-container, container or non-root")
	flags.BoolVar(&d.BMCDown, "bmc-down", false, "make out-of-band resets impossible")
	flags.StringVar((*string)(&d.Identity), "identity", string(simulator.Legible), "`form` of die ids and serial numbers: legible, blank (zeros and NA) or garbled")
	flags.BoolVar(&d.LoseEvents, "lose-events", false, "send no events, so that only polling finds faults")
	flags.BoolVar(&d.UnlistedLinks, "unlisted-links", false, "keep a link that is down out of the code list")
	flags.DurationVar(&d.ListLag, "list-lag", 0, "keep a code listed for this long after its recovery")
	flags.BoolVar(&d.Epoch1970, "epoch-1970", false, "stamp events with a clock that was never set")
	flags.BoolVar(&d.StaleRecoveryTime, "stale-recovery-time", false, "stamp a recovery with the time at which its fault began")
	flags.StringVar((*string)(&d.BootNotice), "boot-notice", string(simulator.AsOneOff), "`form` of the reset-finished event: one-off, occurred, recovered or lost")
	flags.BoolVar(&d.RecoverOnBoot, "recover-on-boot", false, "send a recovery for each fault that a reset cured")
	flags.BoolVar(&d.ResetDropsVNPUs, "reset-drops-vnpus", false, "have a chip boot from a reset with none of its vNPUs")
	flags.BoolVar(&d.NoSharing, "no-sharing", false, "say that no chip may be in several containers")
	flags.BoolVar(&d.ResetDropsPorts, "reset-drops-ports", false, "on A3, keep the switches' ports towards a chip down while it is reset")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		_, err := s.send(cmd)
		return err
	}
	return cmd
}
