package status

import (
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// CodeWords is what a fault code means.
type CodeWords struct {
	Code   string   `json:"code"`
	Title  string   `json:"title"`
	Advice []string `json:"advice,omitempty"` // only while the code stands against a chip
}

// Title gives a code's words, as [words.Lang.Title] does. The node may be nil.
func (n *Node) Title(code, driverText string) string {
	var glossary *pb.Glossary
	var l words.Lang
	if n != nil {
		glossary, l = n.glossary, n.Lang
	}
	parsed, err := npu.ParseCode(code)
	if err != nil {
		return ""
	}
	return l.Title(glossary, parsed, driverText)
}

// noteWords gives each chip the words of the codes that it is shown with, that of its answer first.
func (n *Node) noteWords(g *pb.Glossary) {
	n.glossary, n.Policy.Words = g, int(g.GetCodes())
	if g != nil {
		n.Words = map[string]string{}
	}
	for _, e := range g.GetEntries() {
		n.Words[codeText(e.GetCode())] = n.Lang.Title(g, npu.Code(e.GetCode()), "")
	}
	n.Policy.Problems = append(n.Policy.Problems, List(g.GetProblems(), ProblemFrom)...)
	for i := range n.Chips {
		c := &n.Chips[i]
		standing := slices.Concat([]string{c.Answer.Code},
			pick.Each(c.Reasons, func(r Reason) string { return r.Code }), pick.Each(c.Faults, func(f Fault) string { return f.Code }))
		others := append(pick.Each(c.Progress, func(p Progress) string { return p.Code }), c.flapping)
		if c.HeldBack != nil {
			others = append(others, c.HeldBack.Code)
		}
		for _, code := range pick.Distinct(slices.Concat(standing, others)) {
			if title := n.Title(code, ""); title != "" {
				c.Words = append(c.Words, CodeWords{code, title, adviceFor(n.Lang, g, code, slices.Contains(standing, code))})
			}
		}
	}
}

func adviceFor(l words.Lang, g *pb.Glossary, spelling string, stands bool) []string {
	code, _ := npu.ParseCode(spelling) // it has a title, so it is a code
	if advice := l.Advice(g, code); stands && advice != "" {
		return strings.Split(advice, "\n")
	}
	return nil
}
