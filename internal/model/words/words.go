// Package words writes values as people read them, and makes text from outside fit to be saved, sent and shown.
package words

import (
	"fmt"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Enum turns a value of a protobuf enum into lower-case words, without the enum's prefix.
func Enum(value fmt.Stringer, prefix string) string {
	return strings.ReplaceAll(Tag(value, prefix), "_", " ")
}

// Tag is [Enum] as one word, for logs and spans, such as "timed_out".
func Tag(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.TrimPrefix(value.String(), prefix))
}

// Codes writes each fault code in hex.
func Codes(codes []uint64) []string { return pick.Each(pick.As[npu.Code](codes), npu.Code.String) }

// Count writes a number with its noun, such as "1 chip" or "3 chips".
func Count[N int | uint32 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Chips writes ascending ids with their runs joined, such as "0-3, 6".
func (l Lang) Chips(ids []npu.ChipID) string {
	var runs []string
	for i := 0; i < len(ids); i++ {
		first := ids[i]
		for i+1 < len(ids) && ids[i+1] == ids[i]+1 {
			i++
		}
		if run := fmt.Sprint(first); first == ids[i] {
			runs = append(runs, run)
		} else {
			runs = append(runs, fmt.Sprint(run, "-", ids[i]))
		}
	}
	return l.N(len(ids), "chip %s", "chips %s", l.List(runs))
}

// Problem writes a configuration file's problem on one line, as `file:line:column: message`, safe for a terminal.
func Problem(p *pb.Problem) string {
	place := p.GetFile()
	if p.GetLine() > 0 {
		place = fmt.Sprintf("%s:%d:%d", place, p.GetLine(), p.GetColumn())
	}
	if p.GetWarning() {
		place += ": warning"
	}
	return Safe(place + ": " + p.GetMessage())
}
