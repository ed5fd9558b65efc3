package telemetry_test

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/host/telemetry"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// exportedResource sends one span, and returns the attributes that came with it.
func exportedResource(t *testing.T) map[string]string {
	t.Helper()
	bodies := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- body
	}))
	defer server.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "1")
	tracer, err := telemetry.Open(t.Context(), role.Resetter, "n1", slog.New(slog.DiscardHandler))
	bustest.Must(t, err)
	defer tracer.Close()
	tracer.Emit(tracespan.Span{Context: "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", Name: "reset", Start: time.Now(), End: time.Now()})
	var req collector.ExportTraceServiceRequest
	bustest.Must(t, proto.Unmarshal(<-bodies, &req))
	got := map[string]string{}
	for _, a := range req.GetResourceSpans()[0].GetResource().GetAttributes() {
		got[a.GetKey()] = a.GetValue().GetStringValue()
	}
	return got
}

func TestEnvironmentNamesTheService(t *testing.T) {
	for _, c := range []struct{ name, attributes, service, node, team string }{
		{"", "", "npuguard-resetter", "n1", ""},
		{"guard", "", "guard", "n1", ""},
		{"", "service.name=listed,k8s.node.name=other,team=a%20b", "listed", "other", "a b"},
		{"guard", "service.name=listed", "guard", "n1", ""},
		{"guard", "no-value", "guard", "n1", ""},
	} {
		t.Setenv("OTEL_SERVICE_NAME", c.name)
		t.Setenv("OTEL_RESOURCE_ATTRIBUTES", c.attributes)
		got := exportedResource(t)
		if got["service.name"] != c.service || got["k8s.node.name"] != c.node || got["team"] != c.team || got["npuguard.service"] != "resetter" {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
