package core

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// noteUnread keeps what an adoption could not understand, and drops what a person has dealt with.
//
// Another plugin may have been told to name its chips like those of another product. So each name that
// it lists, or keeps out for a lesser reason, counts as not understood until the inventory has a chip for it.
func (u *Upgrader) noteUnread(a *pb.Adoption) {
	found := slices.Clone(a.GetUnread())
	keepsOut := func(r *pb.Reason) bool {
		return r.GetLevel() != isolated && npu.Code(r.GetCode()).Harms(r.GetLevel(), false)
	}
	for _, c := range a.GetChips() {
		_, reasons := u.withoutSetAside(c)
		if (c.GetListed() || slices.ContainsFunc(reasons, keepsOut)) && c.GetIsolationId() == "" && c.GetName() != "" {
			found = append(found, c.GetName())
		}
	}
	unread := slices.DeleteFunc(slices.Clone(u.unread), func(item string) bool { return slices.Contains(a.GetDealtWith(), item) })
	for _, item := range found {
		if len(unread) < npu.MaxUnread && len(item) <= npu.MaxUnreadBytes && !slices.Contains(unread, item) {
			unread = append(unread, item)
		}
	}
	u.unread = unread
}

// dropUnderstood takes the names of the node's chips out of what is not understood.
func (u *Upgrader) dropUnderstood() {
	if u.inventory == nil || len(u.unread) == 0 {
		return
	}
	u.unread = slices.DeleteFunc(slices.Clone(u.unread), func(item string) bool {
		_, id, ok := npu.ParseChipName(item)
		// Nothing has been adopted for a custom name that was not understood. The cmwriter does that, and then drops it.
		return ok && u.find(id) != nil && !u.isCustom(item) && (u.find(id).info.GetName() == item || id.Name(u.inventory.GetNamePrefix()) == item)
	})
}
