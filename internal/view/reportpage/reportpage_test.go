package reportpage

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/report"
)

func TestTextStaysText(t *testing.T) {
	if got := fill(`<p title="%s">%s %d</p>`, `"'>`, "<b>&%s\x1b\u202e", 3); !strings.HasPrefix(string(got), `<p title="&#34;&#39;&gt;">&lt;b&gt;&amp;%s`) ||
		strings.ContainsAny(string(got), "\x1b\u202e") {
		t.Errorf("got %q", got)
	}
}

func TestALargeFleetShowsWhatMattersAndCountsTheRest(t *testing.T) {
	var r report.Report
	for i := range 100 {
		name := fmt.Sprint("n", i, ".")
		r.Lacks = append(r.Lacks, report.Lack{Node: name, Until: time.Time{}.Add(time.Duration(i) * time.Hour)})
		r.Cures = append(r.Cures, report.Cure{Code: "code", Resets: 1})
		r.Parts = append(r.Parts, report.Part{Serial: name})
	}
	var page strings.Builder
	if err := Write(&page, r); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]int{"And 70 more": 2, ">n99.<": 1, ">n0.<": 0, "serial n": 100, "of 100 nodes": 1, "NaN": 0, "%!": 0} {
		if got := strings.Count(page.String(), text); got != want {
			t.Errorf("%q is there %d times, want %d", text, got, want)
		}
	}
}
