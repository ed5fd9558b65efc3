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

	"github.com/npuguard/npuguard/internal/model/report"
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
	events, week := newEvents(), &week{}
	go events.follow(ctx, o, time.Now())
	registry := prometheus.NewRegistry()
	// On every series, as scrape targets are addresses and alerts must name the node.
	prometheus.WrapRegistererWith(prometheus.Labels{"node": node}, registry).MustRegister(events.collectors()...)
	return handle(registry, func(s samples) {
		view, err := o.Look()
		if err != nil {
			// Nothing is known of the rest, and an absent series says so better than an old value.
			view.Node.Services = []status.Service{{Name: role.Bus, State: status.Down}}
		}
		s = s.with("node", node)
		if scrape(s, view, events); err == nil {
			week.scrape(s, view.Node.Time, func() (*report.Sum, error) { return readWeek(ctx, o, &view.Node) })
		}
	})
}

func handle(registry *prometheus.Registry, c collector) http.Handler {
	registry.MustRegister(c)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: maxScrapes, ErrorHandling: promhttp.ContinueOnError,
		DisableCompression: true, // a compressor takes more memory than the whole answer
	})
}

type collector func(samples)

// Describe sends nothing, which lets the families come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) { c(samples{out: out}) }

// samples is where a scrape goes, and the labels that all written through it get.
type samples struct {
	out            chan<- prometheus.Metric
	labels, values []string
}

func (s samples) with(label, value string) samples {
	return samples{s.out, append(slices.Clip(s.labels), label), append(slices.Clip(s.values), value)}
}

// put writes a counter if the name says so, and else a gauge.
func (s samples) put(name string, value float64, help string) {
	desc, kind := prometheus.NewDesc(prefix+name, help, s.labels, nil), prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	m, err := prometheus.NewConstMetric(desc, kind, value, s.values...)
	if err != nil {
		m = prometheus.NewInvalidMetric(desc, err)
	}
	s.out <- m
}

func (s samples) flag(name string, holds bool, help string) {
	s.put(name, map[bool]float64{true: 1}[holds], help)
}

// label spells a value as the commands' JSON does. All that this version does not know share one label.
func label[E status.Wire](value status.Enum[E]) string {
	if !slices.Contains(status.Values[E](), value) {
		return "unknown"
	}
	return value.String()
}
