package deviceinfo

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
)

// What adoption cannot understand may stand for any chip. It becomes an item of the list, which a person must delete.
const (
	// unreadPrefix and one of our keys name the copy of what that key held.
	unreadPrefix = "Unread"
	// maxCopyBytes bounds such a copy.
	maxCopyBytes = 64 << 10

	itemReasons  = "unreadable-" + KeyReasons
	itemOverflow = "more-in-" + unreadPrefix + KeyIsolated
	suffixReason = ":unreadable-reason"
	suffixNumber = ":same-number"
)

// keep notes an item that a person must deal with. Whatever it was made from, it is read back from the list as that one item.
func (a *adopter) keep(name, suffix string) {
	item := words.Clip(strings.Join(items(name), "_"), npu.MaxUnreadBytes-len(suffix)) + suffix
	if item == "" || containsFold(a.unread, item) {
		return
	}
	if len(a.unread) >= npu.MaxUnread-1 {
		item = itemOverflow
	}
	if !containsFold(a.unread, item) {
		a.unread = append(a.unread, item)
	}
}

// Unread returns the items that we kept in the list for a person to deal with, in our last write.
func (o Object) Unread() (unread []string) {
	if json.Unmarshal([]byte(o.Annotations[AnnotationUnread]), &unread) != nil {
		return nil
	}
	return unread[:min(len(unread), npu.MaxUnread)]
}

// DealtWith returns those of [Object.Unread] that a person has deleted from the list.
func (o Object) DealtWith() []string {
	listed := items(o.Data[KeyIsolated])
	return slices.DeleteFunc(o.Unread(), func(item string) bool { return containsFold(listed, item) })
}

// copyUnread saves another writer's list and reasons from being overwritten, if they could not be read in full.
func (o Object) copyUnread(previous Object) {
	if _, ours := previous.Isolations(); ours {
		return
	}
	if _, skipped := previous.Adoption(); len(skipped) == 0 {
		return
	}
	for _, key := range []string{KeyIsolated, KeyReasons} {
		if text := previous.Data[key]; text != "" {
			o.Data[unreadPrefix+key] = words.Clip(text, maxCopyBytes)
		}
	}
}
