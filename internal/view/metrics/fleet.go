package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
)

// FleetHandler serves what only the hub can tell. Its series grow with the trouble, not with the nodes.
func FleetHandler(fleet *nodelink.Live) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(fleetCollector{fleet})
	return serveRegistry(registry)
}

type fleetCollector struct{ fleet *nodelink.Live }

// Describe sends nothing, which lets the families come and go.
func (fleetCollector) Describe(chan<- *prometheus.Desc) {}

func (c fleetCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, labels ...string) emit {
		return emitTo(out, prometheus.NewDesc(prefix+"fleet_"+name, help, labels, nil), prometheus.GaugeValue)
	}
	f, err := c.fleet.Look()
	unwritten := 0
	if err == nil {
		unwritten, err = c.fleet.Unwritten(f.Time)
	}
	gauge("hub_up", "Whether the hub answers. If not, the other series are absent.")(truth(err == nil))
	if err != nil {
		return
	}
	gauge("paused", "Whether the fleet's resets are paused.")(truth(f.Pause != nil))
	gauge("nodes_resetting", "Nodes with a reset under way.")(float64(len(f.Resetting)))
	gauge("nodes_needing_attention", "Nodes that status --all lists.")(float64(len(f.Attention)))
	gauge("nodes_unwritten", "Current nodes that rely on the cluster's cmwriter, and have had no write of their ConfigMap in the last 6 minutes.")(float64(unwritten))
	for standing, count := range f.Nodes {
		gauge("nodes", "Nodes that are current, behind or silent.", "standing")(float64(count), string(standing))
	}
	for state, count := range f.Chips {
		gauge("chips", "Chips in each state. Those that nothing vouches for are unknown.", "state")(float64(count), string(state))
	}
	for _, m := range f.Mass {
		gauge("mass_isolation_chips", "Chips that the code's mass isolation still holds. Absent if there is none.", "code")(float64(m.Chips), m.Code)
		gauge("mass_isolation_nodes", "The nodes of those chips.", "code")(float64(m.Nodes), m.Code)
	}
	silence := gauge("node_silent_seconds", "How long ago a silent node was last heard. Absent for the others.", "node")
	for _, n := range f.Attention {
		if n.Standing == status.Silent && !n.Heard.IsZero() {
			silence(f.Time.Sub(n.Heard).Seconds(), n.Node)
		}
	}
}
