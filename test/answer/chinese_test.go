package answer_test

import (
	"regexp"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// checkChinese reads the node, its chips and a fleet of it in Chinese, with one service down if that is named.
func (w *world) checkChinese(t *rapid.T, l words.Lang, down role.Role) {
	in := status.Input{Lang: l, Node: "n", Snapshots: w.snapshots(), Answers: map[role.Role]*pb.StatusResponse{}, Hub: &status.Link{Standing: status.Current}}
	for _, r := range role.Services() {
		if r != down {
			in.Answers[r] = &pb.StatusResponse{}
		}
	}
	n := new(status.Build(in, w.now.Wall))
	in.Lang = words.Lang{}
	checkSameAnswers(t, n, new(status.Build(in, w.now.Wall)))
	text := printed(func(p *term.Printer) {
		p.Lang = l
		explain.Status(p, n)
		for i := range n.Chips {
			p.Paragraph()
			explain.Why(p, n, &n.Chips[i])
		}
		p.Paragraph()
		explain.Fleet(p, status.BuildFleet(l, []status.Member{status.Summarise(n)}, nil, nil, n.Time), true)
	})
	if word := englishIn(text); word != "" {
		t.Fatalf("%q is English in:\n%s", word, text)
	}
	if line := askew(text); line != "" {
		t.Fatalf("%q is out of line in:\n%s", line, text)
	}
}

// englishIn returns a word in lower case that is no part of a command, a name, or what this world's people and driver say.
func englishIn(text string) string {
	kept := regexp.MustCompile(`(?m)^ +npuguard .*|npuguard( why| status| resume)?|npu-smi|--[a-z]+|on-call|\bana\b|train/job|firmware|no answer|the driver is silent`)
	for _, word := range regexp.MustCompile(`\b[a-z]{2,}\b`).FindAllString(kept.ReplaceAllString(text, ""), -1) {
		if !slices.Contains(role.Services(), role.Role(word)) {
			return word
		}
	}
	return ""
}

// askew returns a row whose columns begin elsewhere on the screen than its table's first, or a line that is off the labels' margin.
func askew(text string) string {
	gaps, label := regexp.MustCompile(`  +`), regexp.MustCompile(`^\p{Han}{2,4}  +`)
	starts := func(line string) (columns []int) {
		for _, gap := range gaps.FindAllStringIndex(line, -1) {
			columns = append(columns, displaywidth.String(line[:gap[1]]))
		}
		return columns
	}
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		lines := strings.Split(paragraph, "\n")
		table := strings.HasPrefix(paragraph, "芯片  ") || strings.HasPrefix(paragraph, "节点  ")
		for _, line := range lines {
			if table && !slices.Equal(starts(line), starts(lines[0])) || !table && label.MatchString(line) && starts(line)[0] != 10 {
				return line
			}
		}
	}
	return ""
}
