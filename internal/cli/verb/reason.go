package verb

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// MaxWords is the most bytes that the services keep of who and of why.
const MaxWords = 1024

// Reason adds --reason, and returns where its text will be.
func Reason(cmd *cobra.Command) *string {
	reason := &reasonFlag{flags: cmd.Flags()}
	cmd.Flags().Var(reason, "reason", "why, as `text` for the record")
	return &reason.text
}

// Sign returns a command that lacks only its action. It is not ok if the services would cut either text.
func Sign(who, why string) (_ *pb.Command, ok bool) {
	c := &pb.Command{Who: words.Valid(who), Why: words.Valid(why)}
	return c, len(c.Who) <= MaxWords && len(c.Why) <= MaxWords
}

// reasonFlag is --reason. It notes how many arguments came before it, as a number after it may be a word of the reason.
type reasonFlag struct {
	text   string
	flags  *pflag.FlagSet
	before int
}

func (r *reasonFlag) String() string { return r.text }

func (*reasonFlag) Type() string { return "string" }

func (r *reasonFlag) Set(text string) error {
	r.text, r.before = text, r.flags.NArg()
	return nil
}

// CheckChips refuses lists of chips that no node could read, and those that may be words of a reason. They are the command's last arguments.
func CheckChips(cmd *cobra.Command, args []string, required bool) error {
	example := strings.Join(append([]string{cmd.CommandPath()}, cmd.Flags().Args()[:cmd.Flags().NArg()-len(args)]...), " ")
	// Only the node can tell a name such as "my-910-3" from a range.
	if _, err := npu.SplitChips(replaceItems(args, func(item string) string {
		if item != "" && unicode.IsLetter(rune(item[0])) {
			return "0"
		}
		return item
	})...); err != nil {
		return err
	}
	if !required && afterBareReason(cmd) {
		return fmt.Errorf(`name the chips before --reason, and put a reason in quotes, as in: %s 0-3,6 --reason "new cable"`, example)
	}
	if strayWords(cmd, args) {
		return fmt.Errorf(`name the chips together, and put a reason in quotes, as in: %s 0-3,6 --reason "new cable"`, example)
	}
	return nil
}

// afterBareReason reports whether an argument follows a reason of one word. "maintain --reason rack 3" may mean the whole node.
func afterBareReason(cmd *cobra.Command) bool {
	if !cmd.Flags().Changed("reason") {
		return false
	}
	reason, ok := cmd.Flags().Lookup("reason").Value.(*reasonFlag)
	return ok && reason.before < cmd.Flags().NArg() && !strings.Contains(reason.text, " ")
}

// strayWords reports whether some arguments look like a reason that lacks its quotes. In "isolate 5 --reason slot 3" the 3 is no chip.
func strayWords(cmd *cobra.Command, args []string) bool {
	flag := cmd.Flags().Lookup("reason")
	if flag == nil || len(args) < 2 {
		return false
	}
	reason, ok := flag.Value.(*reasonFlag)
	return ok && reason.before > cmd.Flags().NArg()-len(args) && reason.before < cmd.Flags().NArg() ||
		slices.ContainsFunc(args[1:], func(arg string) bool { return !strings.ContainsAny(arg, "0123456789") })
}
