package hookrunner_test

import (
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/cli/demo/tracesink"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

func TestEachHookIsASpanThatItsScriptCanJoin(t *testing.T) {
	sink, err := tracesink.Start()
	bustest.Must(t, err)
	t.Cleanup(sink.Close)
	for _, entry := range sink.Env() {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	r := newRig(t)
	r.script("p", `printf %s "$TRACEPARENT"; [ "$1" = PreReset ]`)
	r.list("p")
	r.start()
	info := r.begin("a")
	r.call(info, pre, nil)
	r.finish(info, succeeded())
	r.settle(info)

	var spans []tracesink.Span
	bustest.Eventually(t, "both spans", func() bool {
		spans = sink.Trace(tracespan.Context(info.GetTraceparent()).TraceID())
		return len(spans) == 2
	})
	records := r.wantRecords("a PreReset p OK", "a AfterReset p FAILED")
	given := map[string]string{"PreReset p": records[0].GetOutput(), "AfterReset p": records[1].GetOutput()}
	for _, s := range spans {
		if given[s.Name] != "00-"+s.Trace+"-"+s.ID+"-01" || info.GetTraceparent() != "00-"+s.Trace+"-"+s.Parent+"-01" ||
			s.Failed != (s.Name == "AfterReset p") {
			t.Errorf("the span is %+v, and its script was given %q", s, given[s.Name])
		}
	}
}
