package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

// Step is one thing to do. Its JSON form is public, and its words may change.
type Step struct {
	Text    string `json:"text"`
	Command string `json:"command,omitempty"` // made of our own words and numbers alone, so it is safe to paste
}

// Advise returns what to do about a chip, most urgent first. There is always a step.
func Advise(n *status.Node, c *status.Chip) (steps []Step) {
	for _, s := range n.Services {
		if s.Stopped() {
			steps = append(steps, Step{Text: fmt.Sprintf("Read the log of the %s, and restart it.", s.Name)})
		}
	}
	if c.Absent || c.Blind != "" {
		steps = append(steps, Step{"Find out why the driver does not answer for the chip:", "npuguard doctor"})
	}
	if Unforgettable(n, c) == "" {
		steps = append(steps, Step{"If it was taken out for good, drop it from the node:", fmt.Sprintf(`npuguard forget %d --reason "..."`, c.ID)})
	}
	steps = append(steps, resetAdvice(n, c)...)
	steps = append(steps, releaseAdvice(n, c)...)
	if n.Missing != nil {
		steps = append(steps, Step{"If the node has finished booting, drain and reboot it for its missing chips. See what the driver finds:", "npuguard doctor"})
	}
	if len(steps) == 0 {
		steps = append(steps, quietAdvice(c))
	}
	if c.Repair != nil && (len(c.Faults) > 0 || slices.ContainsFunc(c.Reasons, func(r status.Reason) bool { return r.Code != "" })) {
		steps = append(steps, Step{"For a hardware return, take its record:", fmt.Sprintf("npuguard history %d --since 30d", c.ID)})
	}
	return throughHub(n, steps)
}

func resetAdvice(n *status.Node, c *status.Chip) []Step {
	watch := fmt.Sprint("npuguard watch ", c.ID)
	switch {
	case c.Repair != nil && c.Repair.Cause == "other-reset":
		return []Step{{Text: "Drain the node and reboot it, if the chip does not come back by itself."}}
	case c.State == status.Resetting:
		return []Step{{"Wait for the reset to end:", watch}}
	case c.Blocked == nil:
		return nil
	}
	switch b := c.Blocked; b.Cause {
	case "disabled":
		return []Step{{Text: "Reset the chip by hand once it is idle, or start npuguard with -hotReset=2 to have it done."}}
	case "paused":
		return []Step{{"If the cause of the pause is over, let resets go on:", "npuguard resume"}}
	case "in-use":
		holders := slices.Compact(slices.Sorted(slices.Values(each(b.Holders, status.Holder.String))))
		return []Step{{Text: fmt.Sprintf("Wait for %s to finish, or drain the node. The reset follows once the group is idle.", strings.Join(holders, ", "))}}
	case "usage-unknown":
		return []Step{{"Find out why the use of its group cannot be told:", "npuguard doctor"}}
	case "unknown-group":
		return []Step{{Text: "Drain the node, and reset the chip by hand."}}
	case "budget":
		return []Step{{Text: fmt.Sprintf("The budget is spent. Have the chip repaired, or wait for the next reset %s.", term.Relative(b.Until, n.Time))}}
	case "hub-unreachable":
		return []Step{{Text: "Bring back the hub, or this node's link to it: under the fleet's limit no reset starts without it."}}
	case "idle-wait", "other-reset", "fleet-limit":
		return []Step{{"Wait: the reset follows by itself.", watch}}
	case "stale-health":
		return []Step{{"See whether the upgrader keeps up:", "npuguard status"}}
	case "dry-run":
		return []Step{{Text: "Reset the chip by other means, or start npuguard without --dry-run to have it done."}}
	}
	return nil
}

func releaseAdvice(n *status.Node, c *status.Chip) (steps []Step) {
	for _, f := range c.Faults {
		// Any other harmful fault is the resetter's business, unless its level rules a reset out.
		if f.Unhealthy && (f.Network || !rank(f.Level).Restartable() || c.Blocked != nil && c.Blocked.Cause == "level") {
			text := fmt.Sprintf("Have the chip checked: %s keeps it out of service for as long as it is active.", f.Code)
			if f.Network {
				text = fmt.Sprintf("Check the chip's cable, optics and switch port: %s is a network fault.", f.Code)
			}
			steps = append(steps, Step{Text: text})
		}
	}
	if c.Release == nil {
		return steps
	}
	if i := slices.IndexFunc(c.Reasons, func(r status.Reason) bool { return isolates(r.Level) && r.Code != "" && r.Rule == nil }); i >= 0 {
		steps = append(steps, Step{
			"The rule that isolated it is gone. If that rule was wrong, release every chip that it isolated here:",
			fmt.Sprintf(`npuguard release --code %s --since all --reason "..."`, c.Reasons[i].Code),
		})
	}
	release := fmt.Sprint("npuguard release ", c.ID)
	if slices.ContainsFunc(c.Reasons, func(r status.Reason) bool { return !isolates(r.Level) }) {
		release += " --all-levels"
	}
	release += ` --reason "..."`
	switch o := c.Release; o.Obstacle {
	case "":
		return append(steps, Step{fmt.Sprintf("Wait: it is released %s if it stays quiet. To release it now:", term.Relative(o.Due, n.Time)), release})
	case status.NeedsPerson:
		return append(steps, Step{"Once it is repaired, or found sound, release it:", release})
	default:
		return append(steps, Step{fmt.Sprintf("It is not released while %s. To release it all the same:", o.Detail), release})
	}
}

// quietAdvice is for a chip about which nothing else is to be done.
func quietAdvice(c *status.Chip) Step {
	switch {
	case c.Withheld != nil && c.Withheld.Cause == "vnpu":
		return Step{"To have it offered whole, destroy its vNPUs with npu-smi. See what the driver says of them:", "npuguard doctor"}
	case c.Withheld != nil && c.Withheld.Cause == "configmap":
		return Step{Text: "Edit ManuallySeparateNPU in this node's ConfigMap. Replace each item that is not understood with its chip's name, or delete it."}
	case c.Withheld != nil:
		return Step{"It is offered again by itself once the cause is gone. Follow it with:", "npuguard status"}
	case c.State == status.Draining:
		return Step{Text: "Let its job finish, and then have the chip checked."}
	case c.Unhealthy && rank(c.Level) == 0:
		return Step{"Look at the other chip of its card:", "npuguard status"}
	case c.Unhealthy:
		return Step{"Wait for the resetter:", fmt.Sprint("npuguard watch ", c.ID)}
	case c.State == status.Healthy && len(c.Progress) == 0:
		return Step{Text: "Nothing."}
	}
	return Step{"Nothing yet. To keep jobs off it as a precaution:", fmt.Sprintf(`npuguard isolate %d --reason "..."`, c.ID)}
}
