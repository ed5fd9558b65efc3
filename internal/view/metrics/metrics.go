// Package metrics describes a node to Prometheus. States are read from the services' snapshots at
// each scrape, and events are counted from the journal, so no service has metrics code and nothing ticks.
//
// Names and labels are public: they are added, and never renamed or removed.
package metrics

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
)

const (
	prefix     = "npuguard_"
	maxScrapes = 8 // at once
)

// Handler serves the metrics of the named node, and counts its events from now until the context ends.
func Handler(ctx context.Context, node string, o *nodelink.Observer) http.Handler {
	events := newEvents()
	go events.follow(ctx, o, time.Now())
	registry := prometheus.NewRegistry()
	// On every series, as scrape targets are addresses and alerts must name the node.
	labelled := prometheus.WrapRegistererWith(prometheus.Labels{"node": node}, registry)
	labelled.MustRegister(append(events.collectors(), &collector{o, families(events)})...)
	return serveRegistry(registry)
}

func serveRegistry(registry *prometheus.Registry) http.Handler {
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError,
		DisableCompression: true, // a compressor takes more memory than the whole answer
	})
}

// family is a metric whose samples come from a view of the node.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read func(nodelink.View, emit)
}

type emit func(value float64, labels ...string)

// under puts a label before the others.
func (out emit) under(first string) emit {
	return func(value float64, labels ...string) { out(value, append([]string{first}, labels...)...) }
}

// newFamily makes a counter if the name says so, and else a gauge.
func newFamily(name, help string, read func(nodelink.View, emit), labels ...string) family {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return family{prometheus.NewDesc(prefix+name, help, labels, nil), kind, read}
}

type collector struct {
	observer *nodelink.Observer
	families []family
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, f := range c.families {
		out <- f.desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	view, err := c.observer.Look()
	if err != nil {
		// Nothing is known of the rest, and an absent series says so better than an old value.
		view.Node.Services = []status.Service{{Name: role.Bus, State: status.Down}}
	}
	for _, f := range c.families {
		f.read(view, emitTo(out, f.desc, f.kind))
	}
}

func emitTo(out chan<- prometheus.Metric, desc *prometheus.Desc, kind prometheus.ValueType) emit {
	return func(value float64, labels ...string) {
		m, err := prometheus.NewConstMetric(desc, kind, value, labels...)
		if err != nil {
			m = prometheus.NewInvalidMetric(desc, err)
		}
		out <- m
	}
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// label spells a value as the commands' JSON does. All that this version does not know share one label.
func label[E status.Wire](value status.Enum[E]) string {
	if !slices.Contains(status.Values[E](), value) {
		return "unknown"
	}
	return value.String()
}
