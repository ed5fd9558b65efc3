package page

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
)

// inEnglish turns the reader's words in a filter into those that [status.Search] knows.
// Chinese puts no space between words, and no node, chip or code has a Chinese name.
func inEnglish(l words.Lang, filter string) string {
	if l.Tag == "" || len(filter) > status.MaxSearch {
		return filter
	}
	english := map[string]string{
		"，": ",", "、": ",", l.T("Chips"): "chip", l.T("Switches"): "switches", l.T("worn"): "worn", l.T("on probation"): "probation",
		l.T("flapping"): "flapping", l.T("marked for repair"): "repair", l.T("Repair"): "repair", l.T("paused"): "paused",
		answer.ByPerson.Words(l): string(answer.ByPerson),
	}
	learn(english, l, status.States()...)
	learn(english, l, status.Standings()...)
	learn(english, l, status.Waiting, status.Down, status.Frozen)
	learn(english, l, answer.StepWait, answer.StepDrain, answer.StepReset, answer.StepCheck, answer.StepRelease, answer.StepReboot, answer.StepReplace, answer.StepInspect)
	var pairs []string
	// The longest first, as the word for "resetting" begins with that for "reset".
	for _, word := range slices.SortedFunc(maps.Keys(english), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, word, " "+english[word]+" ")
	}
	return strings.NewReplacer(pairs...).Replace(filter)
}

func learn[Name interface {
	~string
	Words(words.Lang) string
}](english map[string]string, l words.Lang, names ...Name) {
	for _, name := range names {
		english[name.Words(l)] = string(name)
	}
}
