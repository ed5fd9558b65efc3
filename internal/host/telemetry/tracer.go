// Package telemetry exports spans by OTLP, as the standard OTEL_* variables direct.
package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/npuguard/npuguard/internal/host/version"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/tracespan"
)

// flushTimeout is all that a dead collector can add to a shutdown.
const flushTimeout = time.Second

// Tracer sends spans in the background, and drops them rather than wait.
type Tracer struct {
	provider *sdktrace.TracerProvider // nil if no endpoint is set
}

// Open returns a service's tracer. With no OTLP endpoint in the environment it sends nothing.
func Open(ctx context.Context, service role.Role, node string, log *slog.Logger) (*Tracer, error) {
	if otlpSetting("ENDPOINT") == "" || os.Getenv("OTEL_TRACES_EXPORTER") == "none" ||
		strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return &Tracer{}, nil
	}
	complain := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		complain.Do(func() { log.Warn("cannot export traces", "cause", err) })
	}))
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, err
	}
	origin, err := describe(ctx, service, node)
	if err != nil {
		log.Warn("ignoring part of OTEL_RESOURCE_ATTRIBUTES: write it as key=value,key=value", "cause", err)
	}
	return &Tracer{sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(exporter),
		sdktrace.WithIDGenerator(givenIDs{}),
		// Resets are rare, and processes that each sampled for themselves would leave holes in them.
		sdktrace.WithSampler(sdktrace.AlwaysSample()),
		sdktrace.WithResource(origin),
	)}, nil
}

// describe lets OTEL_RESOURCE_ATTRIBUTES override what we know, and OTEL_SERVICE_NAME both.
// With an error it still returns all that could be understood.
func describe(ctx context.Context, service role.Role, node string) (*resource.Resource, error) {
	return resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "npuguard-"+string(service)),
		attribute.String("service.version", version.String()),
		attribute.String("k8s.node.name", node),
		// Tells the services apart where one OTEL_SERVICE_NAME covers them all.
		attribute.String("npuguard.service", string(service)),
	), resource.WithFromEnv())
}

func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	switch protocol := otlpSetting("PROTOCOL"); protocol {
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q: use http/protobuf or grpc", protocol)
	}
}

// Emit queues a span. One that belongs to no trace is ignored.
func (t *Tracer) Emit(s tracespan.Span) {
	if t.provider == nil || !s.Context.Valid() {
		return
	}
	ctx := context.WithValue(trace.ContextWithRemoteSpanContext(context.Background(), parse(s.Parent)), givenIDs{}, parse(s.Context))
	opts := []trace.SpanStartOption{trace.WithTimestamp(s.Start)}
	if s.Link.Valid() {
		opts = append(opts, trace.WithLinks(trace.Link{SpanContext: parse(s.Link)}))
	}
	_, out := t.provider.Tracer("npuguard").Start(ctx, s.Name, opts...)
	for key, value := range s.Attributes {
		out.SetAttributes(attribute.String(key, value))
	}
	if s.Error != "" {
		out.SetStatus(codes.Error, s.Error)
	}
	out.End(trace.WithTimestamp(s.End))
}

// Close sends what is queued, if the collector takes it promptly.
func (t *Tracer) Close() {
	if t.provider != nil {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		_ = t.provider.Shutdown(ctx) // spans are not worth a failed exit
	}
}

func parse(c tracespan.Context) trace.SpanContext {
	carrier := propagation.MapCarrier{"traceparent": string(c)}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// givenIDs makes the SDK use the ids that Emit put in the context under this key.
type givenIDs struct{}

func (givenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	given, _ := ctx.Value(givenIDs{}).(trace.SpanContext)
	return given.TraceID(), given.SpanID()
}

func (g givenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := g.NewIDs(ctx)
	return id
}
