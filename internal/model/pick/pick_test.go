package pick_test

import (
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/model/pick"
)

func TestAllLeavesItsListAlone(t *testing.T) {
	list := []int{1, 2, 3, 4}
	even := pick.All(list, func(n int) bool { return n%2 == 0 })
	if !slices.Equal(even, []int{2, 4}) || !slices.Equal(list, []int{1, 2, 3, 4}) {
		t.Errorf("picked %v, and left %v", even, list)
	}
}

func TestNoItemsGiveNil(t *testing.T) {
	if got := pick.As[uint32]([]int{}); got != nil {
		t.Errorf("got %#v", got)
	}
}

func TestByKeyFindsOnlyThatKey(t *testing.T) {
	for length, want := range []string{"", "a", "", "abc", ""} {
		if got := pick.ByKey([]string{"a", "abc"}, func(s string) int { return len(s) }, length); got != want {
			t.Errorf("key %d gives %q, not %q", length, got, want)
		}
	}
}

func TestAscendingLeavesItsListAlone(t *testing.T) {
	list := []int{3, 1, 3, 2}
	if got := pick.Ascending(list); !slices.Equal(got, []int{1, 2, 3}) || !slices.Equal(list, []int{3, 1, 3, 2}) {
		t.Errorf("got %v, and left %v", got, list)
	}
}
