// Package tracesink is a small OTLP receiver on loopback, for the demo and for tests.
package tracesink

import (
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/pick"
)

const (
	maxRequest = 16 << 20
	maxSpans   = 100_000 // the oldest are dropped
)

// Span is one span as it was received. Ids are in hex.
type Span struct {
	Trace, ID, Parent string
	Service, Name     string
	Start, End        time.Time
	Failed            bool
	Links             []string // trace ids
}

// Sink keeps the spans that it receives.
type Sink struct {
	server *http.Server
	url    string
	mu     sync.Mutex
	spans  []Span
}

// Start listens on a free port until [Sink.Close].
func Start() (*Sink, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Sink{url: "http://" + l.Addr().String()}
	s.server = &http.Server{Handler: http.HandlerFunc(s.receive), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(l) }()
	return s, nil
}

// Close stops listening.
func (s *Sink) Close() { _ = s.server.Close() }

// Env returns the environment entries that make a process export here, promptly.
func (s *Sink) Env() []string {
	return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + s.url, "OTEL_BSP_SCHEDULE_DELAY=100"}
}

// Trace returns the spans of one trace, earliest first.
func (s *Sink) Trace(id string) []Span {
	s.mu.Lock()
	defer s.mu.Unlock()
	spans := slices.DeleteFunc(slices.Clone(s.spans), func(sp Span) bool { return sp.Trace != id })
	slices.SortStableFunc(spans, func(a, b Span) int { return a.Start.Compare(b.Start) })
	return spans
}

// Services returns the services that the spans came from, sorted.
func Services(spans []Span) []string {
	names := pick.Each(spans, func(sp Span) string { return sp.Service })
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *Sink) receive(w http.ResponseWriter, r *http.Request) {
	var req collector.ExportTraceServiceRequest
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err == nil {
		err = proto.Unmarshal(body, &req)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, resource := range req.GetResourceSpans() {
		var service string
		for _, attr := range resource.GetResource().GetAttributes() {
			if attr.GetKey() == "service.name" {
				service = attr.GetValue().GetStringValue()
			}
		}
		for _, scope := range resource.GetScopeSpans() {
			for _, sp := range scope.GetSpans() {
				s.spans = append(s.spans, convert(service, sp))
			}
		}
	}
	s.spans = s.spans[max(len(s.spans)-maxSpans, 0):]
}

func convert(service string, sp *otlp.Span) Span {
	return Span{
		Trace: hex.EncodeToString(sp.GetTraceId()), ID: hex.EncodeToString(sp.GetSpanId()), Parent: hex.EncodeToString(sp.GetParentSpanId()),
		Service: service, Name: sp.GetName(), Failed: sp.GetStatus().GetCode() == otlp.Status_STATUS_CODE_ERROR,
		Start: time.Unix(0, int64(sp.GetStartTimeUnixNano())), End: time.Unix(0, int64(sp.GetEndTimeUnixNano())),
		Links: pick.Each(sp.GetLinks(), func(link *otlp.Span_Link) string { return hex.EncodeToString(link.GetTraceId()) }),
	}
}
