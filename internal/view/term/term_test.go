package term

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/words"
)

func TestJSONIsSafeAndLosesNothing(t *testing.T) {
	const text = "\x1b\x7f\u009b\u202e <芯片>"
	var out strings.Builder
	var back string
	if err := JSON(&out, text, ""); err != nil || json.Unmarshal([]byte(out.String()), &back) != nil || back != text {
		t.Errorf("%q came back as %q: %v", out.String(), back, err)
	}
	if line := strings.TrimSuffix(out.String(), "\n"); words.Safe(line) != line {
		t.Errorf("%q is not safe", line)
	}
}

func TestTableAlignsWhatIsDrawn(t *testing.T) {
	var out strings.Builder
	p := NewPrinter(&out)
	p.Label("Pods")
	p.Table("", [][]Cell{{Bad.Text("芯片"), Plain.Text("a")}, {Plain.Text("x\n"), Plain.Text("b")}, {Plain.Text("one long cell")}})
	if want := "Pods      芯片  a\n          x\\n   b\n          one long cell\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestATranslationMovesWhatStandsOut(t *testing.T) {
	var out strings.Builder
	p := &Printer{w: &out, colour: true, Lang: words.Lang{Catalogue: map[words.Msg]string{"{%s} of %s": "%[2]s 的 {%[1]s}"}}}
	p.Stress(Bold, "{%s} of %s", "a", "{b}\x1b")
	if want := "{b}\\x1b 的 \x1b[1ma\x1b[0m\n"; out.String() != want {
		t.Errorf("got %q", &out)
	}
}

func TestClipCountsColumns(t *testing.T) {
	if got := Clip("芯片温度过高", 12) + Clip("芯片温度过高", 10); got != "芯片温度过高芯片温..." {
		t.Errorf("got %q", got)
	}
}

func TestBarIsForLongWorkOnATerminal(t *testing.T) {
	var out strings.Builder
	piped := NewBar(&out, "Work")
	piped.next = time.Time{}
	early, late := &Bar{w: &out, next: time.Now().Add(time.Hour)}, &Bar{w: &out, label: "Work"}
	for _, b := range []*Bar{piped, early, late} {
		b.Set(0.5)
		b.Clear()
	}
	if want := "\rWork [===============               ]  50%\r\x1b[K"; out.String() != want {
		t.Errorf("drew %q", out.String())
	}
}
