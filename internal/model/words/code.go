package words

import (
	"cmp"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// MaxTitle is the length in bytes at which a code's words are cut, so that they fit beside it.
const MaxTitle = 160

// Title says what a code means: in the words of the node's glossary, else in those that came with the
// driver's event, if one is at hand, else in our own. It is empty if there are none. It may hold control characters.
func (l Lang) Title(g *pb.Glossary, code npu.Code, driverText string) string {
	own, _ := l.Own(code)
	e := entry(g, code)
	if l.Tag == "zh" { // a driver's words are English, so ours go before them
		if e.GetTitle() == "" || e.GetFromDriver() {
			return cmp.Or(own, e.GetTitle(), Clip(driverText, MaxTitle))
		}
		return cmp.Or(e.GetTitleZh(), e.GetTitle())
	}
	return cmp.Or(e.GetTitle(), Clip(driverText, MaxTitle), own)
}

// Advice says what to do about a code, a step a line: in the words of the node's glossary, else in our own.
func (l Lang) Advice(g *pb.Glossary, code npu.Code) string {
	_, own := l.Own(code)
	e := entry(g, code)
	if l.Tag == "zh" && e.GetAdviceZh() != "" {
		return e.GetAdviceZh()
	}
	return cmp.Or(e.GetAdvice(), own)
}

func entry(g *pb.Glossary, code npu.Code) *pb.Glossary_Entry {
	return pick.First(g.GetEntries(), func(e *pb.Glossary_Entry) bool { return e.GetCode() == uint64(code) })
}

// Titled puts a code's words, made [Safe], after its first mention in a text. It leaves a text alone that does not name it.
func Titled(g *pb.Glossary, text, spelling string) string {
	code, err := npu.ParseCode(spelling)
	title := Lang{}.Title(g, code, "")
	before, after, named := strings.Cut(text, spelling)
	if err != nil || title == "" || !named {
		return text
	}
	return before + spelling + " (" + Safe(title) + ")" + after
}

// Own gives our words for the codes that npuguard itself raises. The driver reports the first two as well.
func (l Lang) Own(code npu.Code) (title, advice string) {
	t, a := own(code)
	return l.T(t), l.T(a)
}

func own(code npu.Code) (title, advice Msg) {
	const ports = "Check the cables and the switch ports of the links that are down."
	switch uint64(code) {
	case uint64(npu.CodeDropped):
		return "the chip is off the bus, or has no heartbeat", "If no reset brings it back, reboot the node. If it stays away, have the card reseated or replaced."
	case uint64(npu.CodeLinkDown):
		return "the RoCE link is down", "Check the optical module, the fibre and the switch port."
	case uint64(npu.CodeUBoESubHealth):
		return "some UBoE ports are down", ports
	case uint64(npu.CodeUBoEPreSeparate):
		return "all UBoE ports are down", ports
	case uint64(npu.CodeHang):
		return "the chip's processes have stopped working", "Read the job's log, and restart the job if it is stuck. A server that waits for requests looks the same."
	case 0x020000002:
		return "a UB port is down on every chip, which points to the fabric", ports
	case 0x020001002:
		return "a UB port of this chip is down, while another chip's works", ports
	}
	return "", ""
}
