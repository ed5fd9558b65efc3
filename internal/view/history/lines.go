package history

import (
	"cmp"
	"slices"
	"sort"

	"github.com/npuguard/npuguard/internal/model/words"
)

// A line can take in later items only while it is held back. These bound the lines that are, and so the memory.
const (
	heldLines     = 4096
	heldForAReset = 8 * heldLines
)

// line is an item that may still change.
type line struct {
	Item
	run    *run // that it is part of
	folded bool // into the first line of its run
}

// lines turns items into lines in a stream. It joins each reset with its hooks and its end, and may fold runs.
type lines struct {
	emit   func(Item) error
	lang   words.Lang
	byTime bool // for a fleet, as a node that was cut off reports late
	runs   runs // nil if nothing is folded
	resets map[resetKey]*line
	held   []*line
}

type resetKey struct{ node, id string }

func newLines(lang words.Lang, fold, byTime bool, emit func(Item) error) *lines {
	l := &lines{emit: emit, lang: lang, byTime: byTime, resets: map[resetKey]*line{}}
	if fold {
		l.runs = runs{}
	}
	return l
}

func (l *lines) add(it Item) error {
	next := &line{Item: it}
	if l.runs != nil && l.runs.absorb(next) || l.join(it) {
		return nil
	}
	if it.Reset != nil {
		l.resets[resetKey{it.Node, it.Reset.ID}] = next
	}
	at := len(l.held)
	if l.byTime || it.Daily != nil { // the record has a day at its last fault
		at = sort.Search(at, func(i int) bool { return earlier(it, l.held[i].Item) })
	}
	l.held = slices.Insert(l.held, at, next)
	for len(l.held) > heldForAReset || len(l.held) > heldLines && l.held[0].Reset == nil {
		if err := l.release(); err != nil {
			return err
		}
	}
	return nil
}

// earlier orders a fleet's items by the nodes' own clocks.
func earlier(a, b Item) bool {
	return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Sequence, b.Sequence)) < 0
}

// join puts a hook or a result into the line of its reset, if that is held.
func (l *lines) join(it Item) bool {
	switch {
	case it.Hook != nil:
		start := l.resets[resetKey{it.Node, it.Hook.ResetID}]
		if start != nil {
			start.Reset.Hooks = append(start.Reset.Hooks, *it.Hook)
		}
		return start != nil
	case it.Reset != nil && it.Reset.Ended():
		start := l.resets[resetKey{it.Node, it.Reset.ID}]
		if start != nil {
			start.Reset.Reset, start.Text = it.Reset.Reset, it.Text
		}
		return start != nil
	}
	return false
}

// release emits the oldest line.
func (l *lines) release() error {
	oldest := l.held[0]
	l.held[0], l.held = nil, l.held[1:]
	switch {
	case oldest.folded:
		return nil
	case oldest.Reset != nil:
		delete(l.resets, resetKey{oldest.Node, oldest.Reset.ID})
	case oldest.run != nil:
		return l.emit(l.runs.finish(l.lang, oldest))
	}
	return l.emit(oldest.Item)
}

func (l *lines) flush() (err error) {
	for err == nil && len(l.held) > 0 {
		err = l.release()
	}
	return err
}
