package answer_test

import (
	"regexp"
	"slices"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/view/status"
)

// checkSameAnswers holds a translation to the English: the same causes, times, steps and commands, and in the texts the same codes and numbers.
func checkSameAnswers(t *rapid.T, translated, english *status.Node) {
	figures := regexp.MustCompile(`\b[0-9A-F]{8}\b|[0-9]+`)
	same := func(a, b string) bool {
		x, y := figures.FindAllString(a, -1), figures.FindAllString(b, -1)
		slices.Sort(x)
		slices.Sort(y)
		return (a == "") == (b == "") && slices.Equal(x, y)
	}
	for i := range english.Chips {
		got, want := &translated.Chips[i], &english.Chips[i]
		a, x := got.Answer, got.Next
		a.Text, a.Wait, x.Text = want.Answer.Text, want.Answer.Wait, want.Next.Text
		if a != want.Answer || x != want.Next || got.State != want.State ||
			!same(got.Answer.Text, a.Text) || !same(got.Answer.Wait, a.Wait) || !same(got.Next.Text, x.Text) {
			t.Fatalf("%s has\n%+v, %+v\nand in English\n%+v, %+v", got.Name, got.Answer, got.Next, want.Answer, want.Next)
		}
		if !slices.EqualFunc(translated.Next(got), english.Next(want), func(a, b status.Advice) bool { return a.Command == b.Command && same(a.Text, b.Text) }) {
			t.Fatalf("%s is advised\n%v\nand in English\n%v", got.Name, translated.Next(got), english.Next(want))
		}
	}
}
