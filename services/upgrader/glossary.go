package upgrader

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/config/codebook"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The glossary is in every snapshot, and so goes to the hub with each. These hold its English under maxBytes.
const (
	maxBytes   = 16 << 10
	maxEntries = 64
	maxAdvised = 4
	maxAdvice  = 1 << 10
)

// glossary picks the words that the node publishes. It stands beside the core, so no checkpoint or replay knows of it.
type glossary struct {
	book     codebook.Book
	codes    uint32 // of the book, which after a start is yet to be read
	problems []*pb.Problem
	entries  []entry // the one seen longest ago first
}

type entry struct {
	code       npu.Code
	title      string
	titleZh    string
	fromDriver bool
}

func restoreGlossary(saved *pb.Glossary) *glossary {
	g := &glossary{codes: saved.GetCodes(), problems: saved.GetProblems()}
	for _, e := range saved.GetEntries() {
		g.entries = append(g.entries, entry{npu.Code(e.GetCode()), e.GetTitle(), e.GetTitleZh(), e.GetFromDriver()})
	}
	return g
}

// see makes the code the newest, if it has words, and reports whether it had none before.
func (g *glossary) see(code npu.Code, driverText string) (isNew bool) {
	e := entry{code: code, fromDriver: true}
	i := slices.IndexFunc(g.entries, func(e entry) bool { return e.code == code })
	if i >= 0 {
		e = g.entries[i]
		g.entries = slices.Delete(g.entries, i, i+1)
	}
	if title := g.book[code].Shown().Title; title != "" {
		e.title, e.fromDriver = words.Clip(title, words.MaxTitle), false
		e.titleZh = words.Clip(g.book[code].Chinese.Title, words.MaxTitle)
	} else if e.fromDriver && driverText != "" {
		e.title = words.Clip(driverText, words.MaxTitle)
	}
	if e.title == "" {
		return false
	}
	g.entries = append(slices.Delete(g.entries, 0, max(len(g.entries)+1-maxEntries, 0)), e)
	return i < 0
}

// replace puts another book in force, for the codes in the state's memory too.
func (g *glossary) replace(book codebook.Book, problems []*pb.Problem, state *pb.UpgraderState) {
	old := g.entries
	g.book, g.codes, g.problems, g.entries = book, uint32(len(book)), problems, nil
	for _, chip := range state.GetMemory().GetChips() {
		for _, track := range chip.GetTracks() {
			g.see(npu.Code(track.GetCode()), "")
		}
	}
	for _, e := range old {
		if !e.fromDriver {
			e.title = ""
		}
		g.see(e.code, e.title)
	}
}

// publish gives what goes into a snapshot with that verdict. A code that stands against a chip is the last to lose its place.
func (g *glossary) publish(health *pb.Health) *pb.Glossary {
	if g.codes == 0 && len(g.entries) == 0 && len(g.problems) == 0 {
		return nil
	}
	standing := standingCodes(health)
	for _, code := range slices.Backward(standing) {
		g.see(code, "")
	}
	out := &pb.Glossary{Codes: g.codes, Problems: g.problems, Entries: make([]*pb.Glossary_Entry, len(g.entries))}
	advised := 0
	for i, e := range slices.Backward(g.entries) {
		out.Entries[i] = &pb.Glossary_Entry{Code: uint64(e.code), Title: e.title, FromDriver: e.fromDriver}
		if advice := g.book[e.code].Shown().Advice; len(advice) > 0 && advised < maxAdvised && slices.Contains(standing, e.code) {
			out.Entries[i].Advice = words.Clip(strings.Join(advice, "\n"), maxAdvice)
			advised++
		}
	}
	g.addChinese(out)
	return out
}

// addChinese fills the room that the English leaves, the newest code first.
func (g *glossary) addChinese(out *pb.Glossary) {
	const framing = 5 // a field's tag and length, and a byte more for its entry's length
	room := maxBytes - proto.Size(out)
	add := func(field *string, chinese, english string) {
		if cost := len(chinese) + framing; chinese != "" && english != "" && chinese != english && cost <= room {
			*field, room = chinese, room-cost
		}
	}
	for i, e := range slices.Backward(g.entries) {
		shown := out.GetEntries()[i]
		add(&shown.TitleZh, e.titleZh, e.title)
		if shown.GetAdvice() != "" { // so the book has the code
			add(&shown.AdviceZh, words.Clip(strings.Join(g.book[e.code].Chinese.Advice, "\n"), maxAdvice), shown.GetAdvice())
		}
	}
}

// standingCodes lists the codes of reasons, and then those of active faults, as far as the glossary has room.
func standingCodes(health *pb.Health) (codes []npu.Code) {
	add := func(code uint64) {
		if len(codes) < maxEntries && !slices.Contains(codes, npu.Code(code)) {
			codes = append(codes, npu.Code(code))
		}
	}
	for _, chip := range health.GetChips() {
		for _, r := range chip.GetReasons() {
			add(r.GetCode())
		}
	}
	for _, chip := range health.GetChips() {
		for _, f := range chip.GetFaults() {
			add(f.GetCode())
		}
	}
	return codes
}
