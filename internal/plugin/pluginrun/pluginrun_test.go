package pluginrun_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/plugin/pluginrun"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestOutputKeepsBothEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const end = 8 << 10
		var output pluginrun.Output
		var all string
		for i, size := range rapid.SliceOfN(rapid.IntRange(0, 3*end), 0, 12).Draw(t, "writes") {
			text := strings.Repeat(fmt.Sprint(i, "abcdef"), size)[:size]
			_, _ = io.WriteString(&output, text)
			all += text
		}
		if lost := len(all) - 2*end; lost > 0 {
			all = fmt.Sprintf("%s\n[%d bytes left out]\n%s", all[:end], lost, all[len(all)-end:])
		}
		if got := output.String(); got != all {
			t.Fatalf("kept %d bytes, want %d", len(got), len(all))
		}
	})
}

func TestACleanAnswerCanBeSentAndStaysAsItIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.Custom(func(t *rapid.T) string {
			return strings.Repeat(rapid.SampledFrom([]string{"a", "é", "\xff", "a\xff", "世"}).Draw(t, "unit"), rapid.IntRange(0, 20000).Draw(t, "count"))
		})
		event := &pb.NodeEvent{Reason: rapid.SampledFrom([]string{"Good", "not good", ""}).Draw(t, "reason"), Message: text.Draw(t, "message")}
		clean := pluginrun.Clean(&pb.PluginResponse{
			Error: text.Draw(t, "error"), Output: text.Draw(t, "output"), Result: &pb.ResetResult{Error: text.Draw(t, "result")},
			Events: slices.Repeat([]*pb.NodeEvent{event}, rapid.IntRange(0, 20).Draw(t, "events")),
		})
		data, err := proto.Marshal(clean)
		if err != nil || len(data) > 28<<10 || !proto.Equal(clean, pluginrun.Clean(clean)) || (event.Reason != "Good" && len(clean.Events) > 0) {
			t.Fatalf("%d bytes, %d Events, %v", len(data), len(clean.Events), err)
		}
	})
}

func TestContain(t *testing.T) {
	for want, misbehave := range map[pb.HookOutcome]func(){
		pb.HookOutcome_HOOK_OUTCOME_OK:        func() {},
		pb.HookOutcome_HOOK_OUTCOME_CRASHED:   runtime.Goexit,
		pb.HookOutcome_HOOK_OUTCOME_TIMED_OUT: func() { time.Sleep(time.Hour) },
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			resp := pluginrun.Contain(ctx, func(work func()) { go work() }, func(output io.Writer) *pb.PluginResponse {
				fmt.Fprint(output, "so far")
				misbehave()
				return pluginrun.Outcome(nil)
			})
			if resp.GetOutcome() != want || resp.GetOutput() != "so far" || time.Since(began) > 2*time.Minute {
				t.Errorf("got %v after %s, want %s", resp, time.Since(began), want)
			}
			time.Sleep(time.Hour)
		})
	}
}

func TestOutputInAnotherEncodingKeepsItsBytesAndBothEnds(t *testing.T) {
	const gbk, spelled = "\xb9\xca\xd5\xcf.", `\xb9\xca\xd5\xcf.`
	for _, repeats := range []int{1, 1500, 100_000} {
		var output pluginrun.Output
		fmt.Fprint(&output, "first ", strings.Repeat(gbk, repeats), " last")
		got := output.String()
		if !strings.HasPrefix(got, "first "+spelled) || !strings.HasSuffix(got, spelled+" last") || len(got) > pluginrun.MaxOutput {
			t.Errorf("of %d words, %d bytes are kept: %.40q ... %q", repeats, len(got), got, got[max(len(got)-40, 0):])
		}
	}
}
