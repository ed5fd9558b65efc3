// Package verb is what npuguard and kubectl-npuguard have in common: the words and options of the commands
// that act on a node, and how their arguments are read. It knows no way to a node, and builds for every system.
package verb

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// ExitStored is the exit status for [ErrStored].
const ExitStored = 3

// ErrStored is the end of a command that is stored and not yet applied.
var ErrStored = errors.New("the command is stored, and will apply by itself: do not send it again")

// Composer fills in a command's action. It may return why sending it is of no use. The chip is nil unless one was named.
type Composer func(c *pb.Command, n *status.Node, chip *status.Chip) (futile string, err error)

// InTurn does the work for each chip. Of several, each error is told as it comes, and the one returned sums them up.
func InTurn(ctx context.Context, notes *term.Printer, chips []*status.Chip, work func(i int) error) error {
	if len(chips) == 1 {
		return work(0)
	}
	var undone, stored []string
	for i, chip := range chips {
		err := ctx.Err()
		if err == nil {
			if err = work(i); err != nil {
				notes.Line(term.Plain.Text(chip.Name+": "), term.Bad.Text(err.Error()))
			}
		}
		if errors.Is(err, ErrStored) {
			stored = append(stored, fmt.Sprint(chip.ID))
		} else if err != nil {
			undone = append(undone, fmt.Sprint(chip.ID))
		}
	}
	switch {
	case len(undone) > 0:
		return fmt.Errorf("not done for %d of %d: %s", len(undone), len(chips), strings.Join(undone, ","))
	case len(stored) > 0:
		return fmt.Errorf("for %s %w", strings.Join(stored, ","), ErrStored)
	}
	return nil
}
