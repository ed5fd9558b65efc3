package history

import (
	"cmp"
	"slices"
	"sort"
)

// maxKept is the largest limit whose lines are kept in memory. Under a larger one they are counted, and then read again.
const maxKept = 10_000

// limiter is shown every line once, and then knows which of them a limit leaves.
type limiter struct {
	query        Query
	byTime       bool
	matter, rest newest
}

// newest is the last lines of one class, and the count of all.
type newest struct {
	lines []numbered
	count int
}

type numbered struct {
	*Item
	number int
}

func (l *limiter) add(it Item) error {
	class := &l.rest
	if it.Kind.matters() {
		class = &l.matter
	}
	at := len(class.lines)
	if l.byTime {
		at = sort.Search(at, func(i int) bool { return earlier(it, *class.lines[i].Item) })
	}
	class.lines = slices.Insert(class.lines, at, numbered{&it, l.matter.count + l.rest.count})
	if class.count++; len(class.lines) > min(l.query.Limit, maxKept) {
		class.lines[0], class.lines = numbered{}, class.lines[1:]
	}
	return nil
}

func (l *limiter) omitted() int { return max(l.matter.count+l.rest.count-l.query.Limit, 0) }

// kept returns the lines within a limit of at most [maxKept], and what matters among the older ones.
func (l *limiter) kept() (items, older []Item) {
	rest := l.rest.lines
	if l.query.Fold {
		rest = rest[max(len(rest)+len(l.matter.lines)-l.query.Limit, 0):]
	}
	all := slices.SortedFunc(slices.Values(slices.Concat(l.matter.lines, rest)), func(a, b numbered) int {
		if l.byTime && !a.Time.Equal(b.Time) {
			return a.Time.Compare(b.Time)
		}
		return cmp.Compare(a.number, b.number)
	})
	for i, line := range all {
		if len(all)-i <= l.query.Limit {
			items = append(items, *line.Item)
		} else if line.Kind.matters() {
			older = append(older, *line.Item)
		}
	}
	return items, older
}

// again returns what takes the same lines once more, and shows those within the limit. It hands older what matters among the others.
func (l *limiter) again(show func(Item) error, older func(Item)) func(Item) error {
	skip, skipMatter := l.omitted(), max(l.matter.count-l.query.Limit, 0)
	if l.query.Fold {
		skip -= skipMatter
	}
	return func(it Item) error {
		left := &skip
		if l.query.Fold && it.Kind.matters() {
			left = &skipMatter
		}
		if *left == 0 {
			return show(it)
		}
		if *left--; !l.query.Fold && it.Kind.matters() {
			older(it)
		}
		return nil
	}
}
