package core

import (
	"errors"
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// adopt hands the upgrader what the ConfigMap holds: all of it if the upgrader's state is
// new, and otherwise whatever another writer has added. It reports false if that must wait for the node.
func (m *Machine) adopt() bool {
	if m.upgrader == nil || !m.source.current() || Adopting(m.state) {
		return true
	}
	whole := !m.upgrader.GetAdopted() || m.state.MustAdopt
	named := m.awaitsNames && m.health != nil
	if !whole && !named && m.adoptedReport == m.source.reports {
		return true
	}

	content := m.source.content().OnNode(m.health.GetInventory())
	_, ours := content.Isolations()
	// Another cmwriter has written since we did, or our state is from a backup.
	overtaken := ours && !m.cfg.Apart && content.Written() > m.state.UpdateTime
	if known := m.health != nil || m.upgrader.GetProvisional(); whole && known && ours && !m.cfg.Apart && !overtaken && !m.state.MustAdopt {
		return m.confirmAdoption()
	}
	var found *pb.Adoption
	var skipped []error
	if whole || overtaken || !ours || m.cfg.Apart {
		found, skipped = content.Adoption()
	}
	news := &pb.Adoption{Provisional: whole && !m.cfg.Apart && content.Edited()}
	if m.cfg.Apart && m.source.object != nil {
		news.DealtWith = m.noLongerUnread(found)
	}
	if (whole || len(found.GetChips())+len(found.GetUnread())+len(news.DealtWith) > 0) && !m.mayOrder() {
		return false
	}
	m.adoptedReport = m.source.reports
	// Another plugin's names may be the node's custom ones, which come with the verdict. They are read again then.
	if m.awaitsNames = !ours && m.health == nil && len(skipped) > 0; m.awaitsNames {
		skipped = nil
	}
	if overtaken {
		m.takeOver(found)
	}
	// Only chips with news are passed on, or each write of the other's would undo our releases and fill the journal.
	var all []string
	for _, chip := range found.GetChips() {
		claims := claimsOf(chip)
		if whole || slices.ContainsFunc(claims, func(c string) bool { return !slices.Contains(m.state.Adopted, c) }) {
			news.Chips = append(news.Chips, chip)
		}
		all = append(all, claims...)
	}
	for _, item := range found.GetUnread() {
		claim := "unread " + item
		if all = append(all, claim); whole || !slices.Contains(m.state.Adopted, claim) {
			news.Unread = append(news.Unread, item)
		}
	}
	if m.cfg.Apart && m.source.object != nil && len(skipped) == 0 {
		m.followReleases(all)
	}
	if slices.Sort(all); !slices.Equal(all, m.state.Adopted) {
		m.state.Adopted = all
		m.out.Changed = true
	}
	tells := whole || len(news.Chips)+len(news.Unread)+len(news.DealtWith) > 0
	if tells {
		if whole {
			var unreadable error
			news.Resets = content.Resets()
			if news.Checks, unreadable = content.Checks(); unreadable != nil {
				skipped = append(skipped, unreadable)
			}
			if news.Parts, unreadable = content.Parts(); unreadable != nil {
				skipped = append(skipped, unreadable)
			}
			if news.Maintenance, unreadable = content.Maintenance(); unreadable != nil {
				skipped = append(skipped, unreadable)
			}
		}
		m.state.MustAdopt = false
		m.order(nil, &pb.Fact{Body: &pb.Fact_Adoption{Adoption: news}})
		m.info("adopting what the ConfigMap lists", "chips", len(news.Chips))
	}
	if len(skipped) > 0 && (tells || named || !m.cfg.Apart) {
		m.announceProblem("AdoptionIncomplete", fmt.Sprintf("parts of %s cannot be read: %v", deviceinfo.Name(m.cfg.Node), errors.Join(skipped...)))
	}
	return true
}

// adoptUnderstood adopts what custom names have explained since it was read. It reports whether there is no more of that.
func (m *Machine) adoptUnderstood() bool {
	news := m.source.content().Understood(m.health)
	if news != nil && m.mayOrder() {
		m.order(nil, &pb.Fact{Body: &pb.Fact_Adoption{Adoption: news}})
		m.info("adopting what the ConfigMap lists under custom names", "items", news.GetDealtWith())
	}
	return news == nil
}

// confirmAdoption serves when the object is our last write, which the upgrader knows. To adopt it again would undo
// the releases made since. Only a hand edit is news, and it goes first, as the allocator offers chips upon the adoption.
func (m *Machine) confirmAdoption() bool {
	if m.health == nil {
		return true
	}
	if !m.readEdits() || !m.mayOrder() {
		return false
	}
	m.order(nil, &pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{Resets: m.source.content().Resets()}}})
	return true
}

// noLongerUnread returns, in a dry run, the items that were not understood and have left the cluster's ConfigMap.
func (m *Machine) noLongerUnread(found *pb.Adoption) []string {
	return slices.DeleteFunc(slices.Clone(m.health.GetUnread()), func(item string) bool {
		return slices.Contains(found.GetUnread(), item) ||
			slices.ContainsFunc(found.GetChips(), func(c *pb.Adoption_Chip) bool { return c.GetListed() && c.GetName() == item })
	})
}

// takeOver goes on from another cmwriter's last write. The faults which that one has shown
// must not be shown again, and what has been released since must not be adopted again.
func (m *Machine) takeOver(found *pb.Adoption) {
	content := m.source.content()
	m.state.UpdateTime = content.Written()
	// It may be our own of a moment ago, which had nothing to adopt unless a person has edited it since; see [Machine.goesFirst].
	mayBeEarly := deviceinfo.Writer(content.Annotations[deviceinfo.AnnotationWriter]) == deviceinfo.WriterNode && (len(found.GetChips()) == 0 || content.Edited())
	if mayBeEarly && !m.afar() && m.state.Attempted != nil {
		m.state.Attempted = m.now.Proto()
	}
	m.state.Written, m.state.ShownEpisode, m.state.Showings = nil, nil, nil
	m.out.Changed = true
	isolates := func(r *pb.Reason) bool { return r.GetLevel() == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU }
	for _, chip := range found.GetChips() {
		releases := npu.FindChip(m.health, chip.GetChip()).GetReleases()
		hadCause := slices.ContainsFunc(chip.Reasons, isolates)
		chip.Reasons = slices.DeleteFunc(chip.Reasons, func(r *pb.Reason) bool {
			return slices.ContainsFunc(releases, func(release *pb.Release) bool {
				gone := release.GetReason()
				return gone.GetCode() == r.GetCode() && gone.GetKind() == r.GetKind() && gone.GetUpgradeTimeMs() >= r.GetUpgradeTimeMs()
			})
		})
		if hadCause && !slices.ContainsFunc(chip.Reasons, isolates) {
			chip.Listed = false
		}
	}
}

// followReleases releases, in a dry run, the chips that have left the cluster's list. Otherwise
// every chip that was repaired meanwhile would be isolated again, under a job, when we take over.
func (m *Machine) followReleases(claims []string) {
	for _, chip := range m.health.GetChips() {
		id := chip.GetChip().GetId()
		if claim := listedClaim(id); chip.GetIsolationId() != "" && slices.Contains(m.state.Adopted, claim) && !slices.Contains(claims, claim) {
			m.order(&id, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{
				Who: "dry run", Why: "it left the cluster's " + deviceinfo.KeyIsolated,
				Action: &pb.Command_Release_{Release: &pb.Command_Release{Chip: id, IsolationId: chip.GetIsolationId()}},
			}}})
		}
	}
}

func listedClaim(chip uint32) string { return fmt.Sprintf("%d listed", chip) }

// claimsOf leaves the times out, since the incumbent moves them with each relapse, which we see for ourselves.
func claimsOf(chip *pb.Adoption_Chip) (claims []string) {
	if chip.GetListed() {
		claims = append(claims, listedClaim(chip.GetChip()))
	}
	for _, r := range chip.GetReasons() {
		claims = append(claims, fmt.Sprintf("%d %X %d %d", chip.GetChip(), r.GetCode(), r.GetLevel(), r.GetKind()))
	}
	return claims
}
