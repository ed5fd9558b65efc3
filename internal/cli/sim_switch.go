package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/driver/simulator"
)

func (s *simCLI) switchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "switch",
		Short: "Raise and clear faults of an A3 node's switch chips",
		Long: `Switch steers the switch chips of a simulated A3 node. CODE is written as in SwitchFaultCode.json.
Its brackets may be left out.`,
		Example: `  npuguard sim switch raise '[0x08520003,na,npu,na]' --switch-chip 2 --port 9 --peer-id 3
  npuguard sim switch raise 0x08520003,na,L2,na --port 24-39
  npuguard sim switch clear 0x08520003,na,L2,na`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	raise := s.switchOrder("raise", "Make a switch fault active",
		`Raise makes a fault active on each port, until "sim switch clear" or a reboot. With no --port, a code whose
peer is na is a fault of the whole switch chip. Any other goes to port --peer-id for npu, 16 for cpu and 24 for L2.`)
	raise.Flags().Uint16Var(&s.command.Switch.PeerID, "peer-id", 0, "`number` of the CPU, NPU or second-level switch that the ports lead to")
	cmd.AddCommand(raise, s.switchOrder("clear", "End a switch fault",
		"Clear ends a fault and announces its recovery. With no --port it does so on every port of the switch chip."))
	return cmd
}

func (s *simCLI) switchOrder(verb, short, long string) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " CODE", Short: short, Long: long}
	cmd.Flags().Uint16Var(&s.command.Switch.Chip, "switch-chip", 0, fmt.Sprintf("`number` of the switch chip, 0 to %d", simulator.SwitchChips-1))
	ports := cmd.Flags().StringSlice("port", nil, fmt.Sprintf("`ports` from 0 to %d, such as 9 or 24-39,41", simulator.SwitchPorts-1))
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) != 1 {
			return fmt.Errorf("write %q (see \"%s --help\")", cmd.CommandPath()+" CODE", cmd.CommandPath())
		}
		if s.command.Switch.Ports, err = parsePorts(*ports); err != nil {
			return err
		}
		s.command.Text = args[0]
		_, err = s.sendAs(cmd, "switch "+verb)
		return err
	}
	return cmd
}

func parsePorts(items []string) (ports []uint16, _ error) {
	for _, item := range items {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, badFirst := strconv.ParseUint(from, 10, 16)
		last, badLast := strconv.ParseUint(to, 10, 16)
		if badFirst != nil || badLast != nil || first > last || last >= simulator.SwitchPorts {
			return nil, fmt.Errorf("--port: %.40q is not a port from 0 to %d, or a range such as 24-39", item, simulator.SwitchPorts-1)
		}
		for port := first; port <= last; port++ {
			ports = append(ports, uint16(port))
		}
	}
	return ports, nil
}

func printSimSwitches(table io.Writer, faults []simulator.SwitchFault) {
	if len(faults) > 0 {
		fmt.Fprintln(table, "\nSWITCH CHIP\tPORT\tPEER ID\tFAULT")
	}
	for _, f := range faults {
		port := strconv.Itoa(int(f.Port))
		if f.Port == simulator.WholeSwitch {
			port = "all"
		}
		fmt.Fprintf(table, "%d\t%s\t%d\t%s\n", f.Chip, port, f.PeerID, f.Code)
	}
}
