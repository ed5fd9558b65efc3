package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
)

func (s *simCLI) vnpuCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "vnpu",
		Short: "Make, destroy and use vNPUs",
		Long:  `A chip's vNPUs have the ids from 100 + 16 times its physical id. "sim list" shows them.`,
		Example: `  npuguard sim vnpu create 0 vir02
  npuguard sim vnpu use 0 100 --container
  npuguard sim vnpu use 0 100
  npuguard sim vnpu destroy 0 100`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	create := &cobra.Command{
		Use: "create CHIP TEMPLATE", Short: "Make a vNPU", Args: cobra.ExactArgs(2),
		Long: "Create makes a vNPU as npu-smi does. It fails if the chip's AI cores have run out, or a process has the whole chip.",
	}
	destroy := &cobra.Command{
		Use: "destroy CHIP ID", Short: "Destroy a vNPU", Args: cobra.ExactArgs(2),
		Long: "Destroy removes a vNPU as npu-smi does. It fails if the vNPU is in use.",
	}
	use := &cobra.Command{
		Use: "use CHIP ID [PID...]", Short: "Say who uses a vNPU", Args: cobra.MinimumNArgs(2),
		Long: "Use says which processes have the vNPU's device file open. With no PID and no flag it is idle again.",
	}
	use.Flags().BoolVar(&s.command.Container, "container", false, "have the driver say that a container has it")
	for _, sub := range []*cobra.Command{create, destroy, use} {
		sub.RunE = func(sub *cobra.Command, args []string) error {
			err := s.readVNPUArgs(args, sub == create)
			if err == nil {
				_, err = s.sendAs(sub, "vnpu "+sub.Name())
			}
			return err
		}
		cmd.AddCommand(sub)
	}
	return cmd
}

func (s *simCLI) readVNPUArgs(args []string, byTemplate bool) (err error) {
	if s.command.Chip, err = oneSimChip(args[0]); err != nil || byTemplate {
		s.command.Text = args[1]
		return err
	}
	id, err := strconv.ParseUint(args[1], 10, 16)
	if err != nil {
		return fmt.Errorf("%.40q is not the id of a vNPU, such as 100", args[1])
	}
	s.command.VNPU = uint32(id)
	for _, pid := range args[2:] {
		if err := readSimArg(&s.command, "[PID...]", pid); err != nil {
			return err
		}
	}
	return nil
}

// parseSimVNPUs reads each --vnpus.
func parseSimVNPUs(values []string) (map[npu.ChipID][]string, error) {
	vnpus := map[npu.ChipID][]string{}
	for _, value := range values {
		chips, templates, found := strings.Cut(value, "=")
		if !found {
			return nil, fmt.Errorf("--vnpus %.40q: write CHIP=TEMPLATE,... such as 0=vir02,vir04", value)
		}
		ids, err := verb.EachNamed([]string{chips}, parseSimChip)
		if err != nil {
			return nil, fmt.Errorf("--vnpus: %w", err)
		}
		for _, id := range ids {
			vnpus[id] = append(vnpus[id], strings.Split(templates, ",")...)
		}
	}
	return vnpus, nil
}

func printSimVNPUs(table io.Writer, chips []simulator.Chip) {
	head := "\nVNPU\tON CHIP\tTEMPLATE\tGROUP\tCONTAINER\tPROCESSES\n"
	for _, c := range chips {
		for _, v := range c.VNPUList {
			container := "-"
			if v.Container {
				container = "yes"
			}
			fmt.Fprintf(table, "%s%d\t%d\t%s\t%d\t%s\t%s\n", head, v.ID, c.ID, v.Template, v.Group, container, simCell(v.Openers))
			head = ""
		}
	}
}
