package upgrader

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/config/codebook"
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestTheChineseOfTheNewestCodesFitsTheGlossary(t *testing.T) {
	long := func(letter string) codebook.Words {
		text := strings.Repeat(letter, 2000)
		return codebook.Words{Title: text, Advice: []string{text}}
	}
	g, chip := &glossary{book: codebook.Book{}}, &pb.ChipHealth{}
	for code := npu.Code(0x80E18000); len(g.book) < maxEntries; code++ {
		g.book[code] = &codebook.Entry{English: long("x"), Chinese: long("热")}
		g.see(code, "")
		chip.Faults = append(chip.Faults, &pb.Fault{Code: uint64(code)})
	}
	out := g.publish(&pb.Health{Chips: []*pb.ChipHealth{chip}})
	if newest := out.GetEntries()[maxEntries-1]; proto.Size(out) > maxBytes || newest.GetTitleZh() == "" || newest.GetAdviceZh() == "" {
		t.Errorf("%d bytes, and the newest is %v", proto.Size(out), newest)
	}
}
