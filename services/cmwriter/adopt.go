package cmwriter

import (
	"errors"
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/deviceinfo"
	"github.com/npuguard/npuguard/internal/shell"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// adopt hands the upgrader what the ConfigMap holds: all of it if the upgrader's state is
// new, and otherwise whatever another writer has added.
func (n *node) adopt(step *shell.Step) {
	if n.upgrader == nil || !n.source.current() || n.adopting() {
		return
	}
	whole := !n.upgrader.GetAdopted() || n.state.MustAdopt
	if !whole && n.adoptedReport == n.source.reports {
		return
	}
	n.adoptedReport = n.source.reports

	var found *pb.Adoption
	var skipped []error
	if whole || n.writtenByAnother() {
		found, skipped = n.source.content().Adoption()
	}
	// Only chips with news are passed on, or each write of the other's would undo our releases and fill the journal.
	news := &pb.Adoption{}
	var all []string
	for _, chip := range found.GetChips() {
		claims := claimsOf(chip)
		if whole || slices.ContainsFunc(claims, func(c string) bool { return !slices.Contains(n.state.Adopted, c) }) {
			news.Chips = append(news.Chips, chip)
		}
		all = append(all, claims...)
	}
	if slices.Sort(all); !slices.Equal(all, n.state.Adopted) {
		n.state.Adopted = all
		step.Changed()
	}
	if whole || len(news.Chips) > 0 {
		n.state.MustAdopt = false
		n.order(step, nil, &pb.Fact{Body: &pb.Fact_Adoption{Adoption: news}})
		n.sh.Log.Info("adopting what the ConfigMap lists", "chips", len(news.Chips))
	}
	if len(skipped) > 0 && (whole || len(news.Chips) > 0 || n.source == n.target) {
		n.announceProblem(step, "AdoptionIncomplete", fmt.Sprintf("parts of %s were skipped: %v", deviceinfo.Name(n.name), errors.Join(skipped...)))
	}
}

// writtenByAnother also holds for a write of ours that the state does not know of, as after a restore from a backup.
func (n *node) writtenByAnother() bool {
	content := n.source.content()
	_, ours := content.Isolations()
	return !ours || n.source != n.target || content.Written() > n.state.UpdateTime
}

// claimsOf leaves the times out, since the incumbent moves them with each relapse, which we see for ourselves.
func claimsOf(chip *pb.Adoption_Chip) (claims []string) {
	if chip.GetListed() {
		claims = append(claims, fmt.Sprintf("%d listed", chip.GetChip()))
	}
	for _, r := range chip.GetReasons() {
		claims = append(claims, fmt.Sprintf("%d %X %d %d", chip.GetChip(), r.GetCode(), r.GetLevel(), r.GetKind()))
	}
	return claims
}
