package cli

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/cli/verb"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// order makes a subcommand that sends one command, or one for each CHIP. Its arguments are read by the names that use gives them.
func (s *simCLI) order(use, short, long string) *cobra.Command {
	names := strings.Fields(use)[1:]
	repeats, ofChips := strings.HasSuffix(use, "...]"), slices.Contains(names, "CHIP")
	return &cobra.Command{
		Use: use, Short: short, Long: long,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == len(names) || repeats && len(args) >= len(names)-1 || ofChips && len(args) > len(names) {
				return nil
			}
			return fmt.Errorf("write %q (see \"%s --help\")", cmd.Parent().CommandPath()+" "+use, cmd.CommandPath())
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			var lists []string
			spare := 0 // arguments that name further chips
			if ofChips && !repeats {
				spare = len(args) - len(names)
			}
			for i, arg := range args {
				name := names[min(max(i-spare, 0), len(names)-1)]
				if name == "CHIP" || name == "[CHIP...]" {
					lists = append(lists, arg)
				} else if err := readSimArg(&s.command, name, arg); err != nil {
					return err
				}
			}
			chips, err := s.chips(cmd, lists)
			if err != nil {
				return err
			}
			if !ofChips {
				s.command.Trouble.Chips = chips
				_, err = s.send(cmd)
				return err
			}
			for _, s.command.Chip = range chips {
				if _, err := s.send(cmd); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// chips reads lists of chips, and makes sure that the simulator has each.
func (s *simCLI) chips(cmd *cobra.Command, lists []string) ([]npu.ChipID, error) {
	ids, err := verb.EachNamed(lists, parseSimChip)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), simTimeout)
	defer cancel()
	state, err := simulator.Send(ctx, s.socket(), simulator.Command{Verb: "list"})
	if highest := slices.Max(ids); err == nil && int(highest) >= len(state.Chips) {
		err = fmt.Errorf("there is no chip %d: this node has 0 to %d", highest, len(state.Chips)-1)
	}
	return ids, err
}

func readSimArg(command *simulator.Command, name, arg string) (err error) {
	switch name {
	case "CODE":
		command.Code, err = npu.ParseCode(arg)
	case "[PID...]":
		pid, bad := strconv.ParseUint(arg, 10, 31)
		if bad != nil {
			return fmt.Errorf("%.40q is not a process id", arg)
		}
		command.PIDs = append(command.PIDs, int32(pid))
	case "A":
		command.Chip, err = oneSimChip(arg)
	case "B":
		command.Other, err = oneSimChip(arg)
	case "COUNT", "PAGES":
		if command.Count, err = strconv.Atoi(arg); err != nil {
			return fmt.Errorf("%.40q is not a number", arg)
		}
	case "IP":
		if command.Address, err = netip.ParseAddr(arg); err != nil {
			return fmt.Errorf("%.40q is not an IP address", arg)
		}
	case "EFFECT":
		command.Trouble.Effect = simulator.Effect(arg)
	case "OUTCOME":
		command.Outcome = simulator.Outcome(arg)
	}
	return err
}

func oneSimChip(arg string) (npu.ChipID, error) {
	ids, err := verb.EachNamed([]string{arg}, parseSimChip)
	if err != nil {
		return 0, err
	}
	if len(ids) != 1 {
		return 0, fmt.Errorf("%.40q is %d chips: name one", arg, len(ids))
	}
	return ids[0], nil
}

func parseSimChip(arg string) (npu.ChipID, error) {
	if id, err := strconv.ParseUint(arg, 10, 32); err == nil {
		return npu.ChipID(id), nil
	}
	if _, id, ok := npu.ParseChipName(arg); ok {
		return id, nil
	}
	return 0, fmt.Errorf("%.40q is not a chip: write its physical id or its name, such as 3 or Ascend910-3", arg)
}

func (s *simCLI) faultCommands() []*cobra.Command {
	notice := s.order("notice CHIP CODE", "Announce a one-off event, or a burst of them",
		"Notice announces an event that no recovery follows, and that never shows in the chip's code list.")
	notice.Flags().IntVar(&s.command.Count, "count", 1, fmt.Sprintf("send `n` at once, at most %d", simulator.MaxBurst))

	lose := s.order("lose CHIP", "Drop a chip off the bus", `Lose takes a chip away until "sim restore" or a reset, in one of the driver's three ways:

  not-ready   the health query fails with -8012
  vanished    the health query succeeds, and says that there is no such chip
  heartbeat   health is critical, and the driver raises 40F84E00`)
	lose.Flags().StringVar((*string)(&s.command.Loss), "how", string(simulator.NotReady), "the `way`: not-ready, vanished or heartbeat")

	raise := s.order("raise CHIP CODE", "Make a fault active",
		`Raise makes a fault active until "sim clear" or a reset. Code 81078603 takes the RoCE link down.`)
	raise.Flags().StringVar(&s.command.Text, "text", "", "the driver's `words` in the event: one line of at most 256 bytes")

	return []*cobra.Command{
		notice, lose, raise,
		s.order("clear CHIP CODE", "End a fault",
			"Clear ends a fault and announces its recovery. It does nothing if the fault is not active."),
		s.order("restore CHIP", "Bring back a chip that is lost or did not boot",
			"Restore brings a chip back with no reset. Its other faults stay."),
		s.order("use CHIP [PID...]", "Say which processes hold a chip",
			"Use makes a chip busy, so that its group is not reset. With no PID the chip is idle again."),
		s.order("still CHIP", "Make a chip's processes hang",
			`Still stops the work of the processes that "sim use" has given a chip. They stay on it. "sim use" has them work again.`),
		s.order("open CHIP [PID...]", "Say which processes have a chip open and hold no memory",
			`Open is like "sim use", for processes that the driver's library does not list.`),
		s.order("split CHIP COUNT", "Split a chip into vNPUs",
			`Split replaces a chip's vNPUs with COUNT of the smallest template. With 0 the chip is whole again. See also "sim vnpu".`),
		s.order("address CHIP IP", "Change a chip's address",
			"Address sets the IPv4 address of the chip's RoCE port, as hccn_tool does."),
	}
}

func (s *simCLI) partCommands() []*cobra.Command {
	return []*cobra.Command{
		s.order("swap CHIP", "Replace a chip's card with a new one",
			`Swap puts a new card in the slot, with a new serial number and no faults or wear. Every chip of the card is
replaced, and gets a new die id. They must be idle.`),
		s.order("move A B", "Have the cards of two chips change slots",
			"Move exchanges the cards of chips A and B, with their faults and wear. Every chip of both must be idle."),
		s.order("wear CHIP PAGES", "Retire pages of a chip's memory",
			fmt.Sprintf("Wear brings the chip's retired pages up to PAGES, at most %d, and reports a minor memory error.", simulator.MaxPages)),
	}
}

func (s *simCLI) troubleCommands() []*cobra.Command {
	breakCalls := s.order("break EFFECT [CHIP...]", "Make driver calls fail, hang or crash",
		`Break spoils calls about the given chips, or all calls, until "sim mend". EFFECT is fail, hang or crash.
The calls of the switches' library are spoilt only if --call names one.`)
	breakCalls.Example = `  npuguard sim break hang 3 --call health
  npuguard sim break crash --times 1`
	breakCalls.Flags().StringVar((*string)(&s.command.Trouble.Func), "call", "", "spoil only this `function`: "+choices(simulator.Breakable()))
	breakCalls.Flags().IntVar(&s.command.Trouble.Times, "times", 0, "spoil only the next `n` calls")

	return []*cobra.Command{
		breakCalls,
		s.order("mend", `Undo every "sim break"`,
			"Mend makes calls work again, and lets those that hang go on."),
		s.order("resets OUTCOME", "Decide how resets turn out", `Resets decides how every later reset turns out:

  cures              the chips boot, free of faults (the default)
  call-fails         the call gives an error, and nothing happens
  no-effect          the call succeeds, and nothing happens
  boot-sticks        the chips never finish booting
  never-returns      the chips stay off the bus
  fault-survives     the chips boot, and announce their faults again
  only-out-of-band   an in-band reset fails, and one through the BMC cures`),
	}
}
