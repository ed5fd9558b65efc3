package core_test

import (
	"testing"

	"github.com/npuguard/npuguard/services/allocator/core"
)

func TestAPodThatLosesItsMarkStaysOutOfTheLine(t *testing.T) {
	marked := queued(1, 0)
	marked.Queued = nil
	l := takeOver(true, nil, marked, queued(2, 1)).ledger
	l.SetPod(marked.GetName(), queued(1, 0))
	if next := l.NextInLine([]*core.Pod{queued(1, 0), queued(2, 1)}, 1); next.GetUid() != "2" || len(l.Unmarked()) != 1 {
		t.Errorf("%v is next, and %v are to be marked", next, l.Unmarked())
	}

	namesake := queued(1, 0)
	namesake.Uid = "another"
	l.SetPod(namesake.GetName(), namesake)
	if next := l.NextInLine(l.WatchedPods(), 1); next != namesake || len(l.Unmarked()) > 0 {
		t.Errorf("after a new pod took the name, %v is next, and %v are to be marked", next, l.Unmarked())
	}

	// The mark came and went while the watch was broken.
	l.PassOver(namesake)
	l.SetPods([]*core.Pod{namesake, queued(2, 1)})
	if unmarked := l.Unmarked(); len(unmarked) != 1 || unmarked[0] != namesake {
		t.Errorf("after a list, %v are to be marked", unmarked)
	}
}
