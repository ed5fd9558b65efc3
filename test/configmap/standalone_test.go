package configmap

import (
	"bytes"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/testkit/deviceinfotest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/cmwriter"
)

func (r *rig) file() string { return cmwriter.File(r.Dir, r.Name) }

func (r *rig) awaitFileView(what string, holds func(deviceinfotest.View) bool) {
	r.t.Helper()
	r.pass(what, func() bool {
		var object corev1.ConfigMap
		text, _ := os.ReadFile(r.file())
		r.must(yaml.Unmarshal(text, &object))
		v, err := deviceinfotest.Parse(object.Data)
		return err == nil && holds(v)
	})
}

func (r *rig) awaitFile(chips ...uint32) {
	r.t.Helper()
	want := list(chips...)
	r.awaitFileView("the file to list "+want, func(v deviceinfotest.View) bool {
		return strings.Join(v.Isolated, ",") == want && strings.Join(v.Unhealthy, ",") == want
	})
}

func TestStandalone(t *testing.T) {
	r := newRig(t, "alone", a2())
	r.start()
	r.isolateByRule(1, 2)
	r.pass("the faults to have been shown", func() bool { return r.state().GetShownEpisode() == 6 })
	r.awaitFile(1, 2)
	equal(t, "the chips that are out by the digest", len(r.fileOut()), 2)
	opened, err := os.ReadFile(r.file())
	r.must(err)
	// The editor keeps its old copy, whatever is written meanwhile.
	save := func(line string) {
		r.must(os.WriteFile(r.file(), bytes.Replace(opened, []byte("  ManuallySeparateNPU: "+list(1, 2)), []byte(line), 1), 0o644))
	}
	r.isolateByRule(3)
	r.awaitFile(1, 2, 3)
	save("  ManuallySeparateNPU: Ascend910-2, Ascend910-5")
	r.awaitFile(2, 3, 5)
	r.wantCommands("-1 +5")

	save("ManuallySeparateNPU: " + list(1, 2))
	r.awaitWaiting("mend or delete")
	r.must(os.Remove(r.file()))
	r.awaitFile(2, 3, 5)
	r.wantCommands("-1 +5")
}

// Volcano takes every chip for free that is neither unhealthy nor recovering, so a fence counts for as long as it stands.
func TestFencedChipsAreRecovering(t *testing.T) {
	r := newRig(t, "fenced", a2())
	r.start()
	recovering := func(chips ...uint32) {
		t.Helper()
		r.awaitFileView("the recovery of "+list(chips...), func(v deviceinfotest.View) bool {
			return strings.Join(v.Recovering, ",") == list(chips...) && len(v.Free) == 8-len(chips)
		})
	}
	fence := &pb.Fence{ResetId: "forgotten", Chips: []uint32{2, 3}, Lapses: r.Clock.Now().Add(time.Hour).Proto()}
	r.Save(role.Allocator, &pb.Snapshot{Body: &pb.Snapshot_Allocator{Allocator: &pb.AllocatorState{Fences: []*pb.Fence{fence}}}})
	r.resetter(&pb.ResetterState{Resetting: []uint32{3, 4}})
	recovering(2, 3, 4)
	r.resetter(&pb.ResetterState{})
	recovering(2, 3)
	r.advance(time.Hour)
	recovering()
}

func TestWritesAreInTheResetsTrace(t *testing.T) {
	var mu sync.Mutex
	var traces [][]byte
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		var export collector.ExportTraceServiceRequest
		if err := proto.Unmarshal(body, &export); err != nil {
			t.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range export.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				for _, s := range scope.GetSpans() {
					traces = append(traces, s.GetTraceId())
				}
			}
		}
	}))
	t.Cleanup(receiver.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.URL)
	t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf")

	r := newRig(t, "traced", a2())
	r.start()
	r.awaitFile()
	reset := func(id string) *pb.Reset { return &pb.Reset{Id: id, Traceparent: string(tracespan.Root(id))} }
	finish := func(id string, ago time.Duration) {
		r.resetter(&pb.ResetterState{Last: &pb.ResetFinished{Info: reset(id), FinishedMs: r.Clock.Now().Wall.Add(ago).UnixMilli()}})
	}
	reported := func(id string) { r.pass("the end of "+id, func() bool { return r.state().GetReportedReset() == id }) }

	r.resetter(&pb.ResetterState{Current: reset("long"), Resetting: []uint32{1}})
	r.awaitFileView("the reset", func(v deviceinfotest.View) bool { return slices.Equal(v.Recovering, []string{name(1)}) })
	finish("long", 0)
	reported("long")

	finish("changed nothing", -time.Minute)
	reported("changed nothing")
	r.report(2, severe, on)
	r.pass("the fault to have been shown", func() bool { return r.state().GetShownEpisode() == 1 })

	// This one is never seen under way.
	r.stopWriter()
	r.report(2, severe, off)
	r.await("the recovery", func() bool { return !r.health().GetChips()[2].GetUnhealthy() })
	finish("short", 0)
	r.startWriter()
	reported("short")
	r.AwaitReady(role.Cmwriter)
	r.stopWriter()

	mu.Lock()
	defer mu.Unlock()
	for id, want := range map[string]int{"long": 2, "changed nothing": 0, "short": 1} {
		got := 0
		for _, trace := range traces {
			if hex.EncodeToString(trace) == tracespan.Root(id).TraceID() {
				got++
			}
		}
		equal(t, "spans in the trace of "+id, got, want)
	}
}
