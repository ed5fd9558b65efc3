package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
)

const heldBackHelp = "Chips whose isolation the fleet's limit holds back. Absent unless the limit has been passed."

// FleetHandler serves what only the hub can tell. Its series grow with the trouble, not with the nodes.
func FleetHandler(fleet *nodelink.Live) http.Handler {
	return handle(prometheus.NewRegistry(), func(s samples) { scrapeFleet(s, fleet) })
}

func scrapeFleet(s samples, fleet *nodelink.Live) {
	f, err := fleet.Look()
	unwritten := 0
	if err == nil {
		unwritten, err = fleet.Unwritten(f.Time)
	}
	s.flag("fleet_hub_up", err == nil, "Whether the hub answers. If not, the other series are absent.")
	if err != nil {
		return
	}
	s.flag("fleet_paused", f.Pause != nil, "Whether the fleet's resets are paused.")
	s.put("fleet_nodes_resetting", float64(len(f.Resetting)), "Nodes with a reset under way.")
	s.put("fleet_nodes_needing_attention", float64(len(f.Attention)), "Nodes that status --all lists.")
	s.put("fleet_nodes_unwritten", float64(unwritten), "Current nodes that rely on the cluster's cmwriter, and have had no write of their ConfigMap in the last 6 minutes.")
	for standing, count := range f.Nodes {
		s.with("standing", string(standing)).put("fleet_nodes", float64(count), "Nodes that are current, behind or silent.")
	}
	for state, count := range f.Chips {
		s.with("state", string(state)).put("fleet_chips", float64(count), "Chips in each state. Those whose health nothing confirms are unknown.")
	}
	for _, use := range f.Policies {
		s.with("hash", use.Hash).put("fleet_policy_nodes", float64(use.Nodes), "Nodes that have the policy in force, or had when they were last heard.")
	}
	if f.Brake != nil {
		s.put("fleet_isolations_held_back_chips", float64(f.Brake.Chips), heldBackHelp)
	}
	for _, m := range f.Mass {
		s.with("code", m.Code).put("fleet_mass_isolation_chips", float64(m.Chips), "Chips that the code's mass isolation still holds. Absent if there is none.")
		s.with("code", m.Code).put("fleet_mass_isolation_nodes", float64(m.Nodes), "The nodes of those chips.")
	}
	for _, n := range f.Attention {
		if n.Standing == status.Silent && !n.Heard.IsZero() {
			s.with("node", n.Node).put("fleet_node_silent_seconds", f.Time.Sub(n.Heard).Seconds(), "How long ago a silent node was last heard. Absent for the others.")
		}
	}
}
