package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/status"
)

// chipArgument makes the command take chips, lists and ranges of them, and completes their names.
func chipArgument(cmd *cobra.Command, f nodeFlags, required bool, offer func(status.Chip) bool) {
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && required {
			return fmt.Errorf(`name a chip, as in "%s 5"; "npuguard status" lists them`, cmd.CommandPath())
		}
		// Only the node can tell a name such as "my-910-3" from a range.
		if _, err := npu.SplitChips(replaceItems(args, func(item string) string {
			if item != "" && unicode.IsLetter(rune(item[0])) {
				return "0"
			}
			return item
		})...); err != nil {
			return err
		}
		if !required && afterBareReason(cmd, args) {
			return fmt.Errorf(`name the chips before --reason, and put a reason in quotes, as in: %s 0-3,6 --reason "new cable"`, cmd.CommandPath())
		}
		if strayWords(cmd, args) {
			return fmt.Errorf(`name the chips together, and put a reason in quotes, as in: %s 0-3,6 --reason "new cable"`, cmd.CommandPath())
		}
		return nil
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, begun string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		if applyEnvironment(cmd.Flags()) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		given := begun[:strings.LastIndex(begun, ",")+1]
		named, _ := npu.SplitChips(strings.Fields(strings.ReplaceAll(strings.Join(args, " ")+" "+given, ",", " "))...) // a bad list names none
		begun = begun[len(given):]
		plainName := regexp.MustCompile(`^[\w-]+$`)
		// A node that cannot be reached has no names to offer.
		_ = f.run(cmd, role.Observer, func(_ context.Context, s *session) error {
			for _, c := range s.node.Chips {
				name := c.Name
				// The name of a chip that the driver never listed is a ConfigMap's, and the shell is no place for that.
				if !strings.HasPrefix(name, begun) || !plainName.MatchString(name) {
					name = fmt.Sprint(c.ID)
				}
				again := slices.Contains(named, c.Name) || slices.Contains(named, fmt.Sprint(c.ID))
				if strings.HasPrefix(name, begun) && !again && (offer == nil || offer(c)) {
					names = append(names, cobra.CompletionWithDesc(given+name, string(c.State)))
				}
			}
			return nil
		})
		return names, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// afterBareReason reports whether an argument follows a reason of one word. "maintain --reason rack 3" may mean the whole node.
func afterBareReason(cmd *cobra.Command, args []string) bool {
	if !cmd.Flags().Changed("reason") {
		return false
	}
	reason, ok := cmd.Flags().Lookup("reason").Value.(*reasonFlag)
	return ok && reason.before < len(args) && !strings.Contains(reason.text, " ")
}

// strayWords reports whether some arguments look like a reason that lacks its quotes. In "isolate 5 --reason slot 3" the 3 is no chip.
func strayWords(cmd *cobra.Command, args []string) bool {
	flag := cmd.Flags().Lookup("reason")
	if flag == nil || len(args) < 2 {
		return false
	}
	reason, ok := flag.Value.(*reasonFlag)
	return ok && reason.before > 0 && reason.before < len(args) ||
		slices.ContainsFunc(args[1:], func(arg string) bool { return !strings.ContainsAny(arg, "0123456789") })
}

// findChips reads lists of chips, and gives each chip once, in the order named.
func findChips(n *status.Node, lists []string) ([]*status.Chip, error) {
	return eachNamed(numbered(n, lists), func(item string) (*status.Chip, error) { return findChip(n, item) })
}

// numbered puts numbers in place of the node's names, as a custom one or a share's may look like a range.
func numbered(n *status.Node, lists []string) []string {
	return replaceItems(lists, func(item string) string {
		if c := n.Named(item); c != nil {
			return fmt.Sprint(c.ID)
		}
		return item
	})
}

func replaceItems(lists []string, replace func(item string) string) []string {
	return pick.Each(lists, func(list string) string {
		return strings.Join(pick.Each(strings.Split(list, ","), func(item string) string { return replace(strings.TrimSpace(item)) }), ",")
	})
}

// eachNamed finds every item of the lists, and leaves out repeats.
func eachNamed[T comparable](lists []string, find func(item string) (T, error)) (found []T, _ error) {
	items, err := npu.SplitChips(lists...)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		one, err := find(item)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(found, one) {
			found = append(found, one)
		}
	}
	return found, nil
}

// findChip reads the name of a chip or of one of its units, in any letter case, or its number.
func findChip(n *status.Node, arg string) (*status.Chip, error) {
	if len(n.Chips) == 0 {
		if n.Disk != nil && n.Disk.Failure != "" {
			return nil, fmt.Errorf(`no chip can be shown, as %s: see "npuguard status"`, n.Disk.Failure)
		}
		upgrader := n.Service(role.Upgrader)
		return nil, fmt.Errorf(`no chip is known yet, as the upgrader is %s: see "npuguard status"`, upgrader.State)
	}
	if c := n.Named(arg); c != nil {
		return c, nil
	}
	digits := arg[len(strings.TrimRight(arg, "0123456789")):]
	number, bad := strconv.ParseUint(digits, 10, 32)
	var near *status.Chip
	for i, c := range n.Chips {
		if bad == nil && digits == arg && uint64(c.ID) == number {
			return &n.Chips[i], nil
		}
		if bad == nil && uint64(c.ID) == number {
			near = &n.Chips[i]
		}
	}
	if near != nil {
		return nil, fmt.Errorf("%s has no chip %.40q: did you mean %s, or just %d?", n.Node, arg, near.Name, near.ID)
	}
	if m := n.Missing; m != nil && bad == nil {
		return nil, fmt.Errorf(`%s knows no chip %.40q, but only %d of %d chips answer: if it is one of the rest, drain and reboot the node, and see "npuguard doctor"`,
			n.Node, arg, m.Answering, m.Expected)
	}
	first, last := n.Chips[0], n.Chips[len(n.Chips)-1]
	return nil, fmt.Errorf("%s has no chip %.40q: name one of %s to %s, or just its number", n.Node, arg, first.Name, last.Name)
}

// parseSpan reads a length of time above zero, which may begin with days: 90s, 2h30m, 7d.
func parseSpan(text string) (d time.Duration, ok bool) {
	if m := regexp.MustCompile(`^(\d{1,4})d(.*)$`).FindStringSubmatch(text); m != nil {
		days, _ := strconv.Atoi(m[1])
		if d, text = time.Duration(days)*24*time.Hour, m[2]; text == "" {
			return d, d > 0
		}
	}
	rest, err := time.ParseDuration(text)
	return d + rest, err == nil && rest >= 0 && rest < math.MaxInt64-d && d+rest > 0
}

// parseSince reads --since. "all", or no text, gives the zero time.
func parseSince(text string, now time.Time) (time.Time, error) {
	if text == "all" || text == "" {
		return time.Time{}, nil
	}
	if d, ok := parseSpan(text); ok {
		return now.Add(-d), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			if t.After(now) {
				return t, errors.New("--since is in the future: give a time that has passed, or a length such as 24h")
			}
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf(`--since is %.40q: write a length such as 90m, 24h or 7d, a local time such as "2026-03-01 04:30", or all`, text)
}
