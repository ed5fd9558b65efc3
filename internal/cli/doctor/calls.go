package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// query is one call that npuguard relies on, made on every chip.
type query struct {
	name string
	ask  func(context.Context, npu.ChipID) (answer string, err error)
	// What it means if the call fails: how bad that is, and what is then lost.
	status Status
	lost   string
}

func (e *exam) queries(d *worker.Driver, inv *pb.Inventory) []query {
	queries := []query{
		{"health", worded(d.Health, func(h driver.Health) string { return [...]string{"healthy", "minor", "major", "critical"}[h] }),
			Failed, "the chip cannot be watched"},
		{"codes", worded(d.Codes, func(codes []npu.Code) string { return fmt.Sprint(codes) }), Failed, "the chip cannot be watched"},
		{"processes", worded(d.Processes, func(pids []driver.PID) string { return fmt.Sprint(len(pids)) }),
			e.forResets(), "the chip counts as busy, and is never reset"},
		{"boot-status", worded(d.Booted, either("booted", "booting")), e.forResets(), "no reset can be seen to succeed"},
	}
	if e.Resets && (e.examines(role.Resetter) || e.examines(role.Hookrunner)) {
		queries = append(queries, query{"open-files", worded(d.Openers, func(pids []driver.PID) string { return fmt.Sprint(len(pids)) }),
			Warning, "a process that has a chip open and holds no memory goes unseen"})
	}
	if inv.GetHasNetwork() && inv.GetProduct() != pb.Product_PRODUCT_A5 {
		queries = append(queries, query{"link", worded(d.PortUp, either("up", "down")), Warning, "a link that fell before the start may go unseen"})
	}
	if inv.GetHasNetwork() {
		queries = append(queries, query{"network-probe", worded(d.LinkUp, either("succeeds", "fails")), Warning, "--link-probe cannot be used"})
	}
	if inv.GetProduct() == pb.Product_PRODUCT_A5 {
		queries = append(queries, query{"uboe-ports", worded(d.Ports, func(p driver.Ports) string { return either("all down", "not all down")(p.AllUBoEDown) }),
			Warning, "the loss of every UBoE port looks like the loss of one"})
	}
	if inv.GetProduct() == pb.Product_PRODUCT_A3 {
		queries = append(queries, query{"out-of-band", func(ctx context.Context, chip npu.ChipID) (string, error) {
			ready, err := d.OutOfBandReady(ctx, chip)
			if err == nil && !ready {
				err = errNoBMC
			}
			return "ready", err
		}, Warning, "a failed reset cannot be tried again through the BMC"})
	}
	return slices.Concat(queries, e.hangQueries(d), partQueries(d), sharingQueries(d, inv))
}

var errNoBMC = errors.New("the BMC cannot be reached")

func worded[T any](ask func(context.Context, npu.ChipID) (T, error), word func(T) string) func(context.Context, npu.ChipID) (string, error) {
	return func(ctx context.Context, chip npu.ChipID) (string, error) {
		answer, err := ask(ctx, chip)
		if err != nil {
			return "", err
		}
		return word(answer), nil
	}
}

func either(yes, no string) func(bool) string {
	return func(b bool) string { return map[bool]string{true: yes, false: no}[b] }
}

func (e *exam) checkCalls(ctx context.Context, d *worker.Driver, inv *pb.Inventory) {
	// A chip that hangs or is off the bus is named once, and then left alone.
	spared := map[npu.ChipID]bool{}
	for _, q := range e.queries(d, inv) {
		var answers, failures tally
		var first error
		for i, c := range inv.GetChips() {
			id := npu.ChipID(c.GetId())
			// That call fails on a chip whose vNPU a container has, which is no ailment.
			if spared[id] || q.name == "processes" && (c.GetVnpus() > 0 || c.GetVnpusUnknown()) {
				continue
			}
			answer, err := q.ask(ctx, id)
			if err == nil {
				answers.add(answer, id)
			} else {
				answer = strings.TrimPrefix(err.Error(), fmt.Sprintf("chip %d: ", id))
				failures.add(answer, id)
				spared[id] = errors.Is(err, context.DeadlineExceeded) || errors.Is(err, driver.ErrDropped)
				if first == nil {
					first = err
				}
			}
			e.report.Hardware.Chips[i].Answers[q.name] = answer
		}
		switch {
		case q.name == "network-probe" && errors.Is(first, driver.ErrUnsupported):
			e.skip(q.name, "these chips have no RoCE probe")
		case (q.name == "uboe-ports" || q.name == "link") && errors.Is(first, driver.ErrUnsupported):
			e.skip(q.name, "hccn_tool is missing or cannot tell, so "+q.lost)
		case q.name == containerSharing && errors.Is(first, driver.ErrUnsupported):
			e.skip(q.name, "this driver does not tell whether it is on")
		case q.name == "open-files" && errors.Is(first, fs.ErrNotExist):
			e.skip(q.name, "the chips have no device files here, so "+q.lost)
		case q.name == hangReadings && errors.Is(first, fs.ErrNotExist):
			e.skip(q.name, "hccn_tool is missing, so "+q.lost)
		case q.name == "open-files" && first != nil, errors.Is(first, errProcessUnseen):
			e.add(q.name, q.status, failures.String()+"; so "+q.lost, "run as root on the host, or in a privileged pod with hostPID: true")
		case first != nil:
			e.add(q.name, q.status, failures.String()+"; so "+q.lost, fixCall(first))
		case len(answers) == 0:
			e.skip(q.name, "no chip is left to ask")
		default:
			e.pass(q.name, "%s", answers)
		}
	}
}

func fixCall(err error) string {
	switch {
	case errors.Is(err, call.NotPermitted):
		return fixPrivileges
	case errors.Is(err, errNoBMC):
		return "load the kernel modules ipmi_si, ipmi_devintf and ipmi_msghandler on the host"
	case errors.Is(err, errNotShared):
		return `switch it on for each chip with "npu-smi set -t device-share"`
	case errors.Is(err, errNameless):
		return `when you change a card, end its slot's isolation with "npuguard release"`
	case errors.Is(err, driver.ErrUnsupported):
		return "upgrade the Ascend driver"
	case errors.Is(err, driver.ErrDropped):
		return "wait for the chip to boot; if it does not, reset it or restart the node"
	}
	return `see whether "npu-smi info" can read the chip; if it cannot, the chip or its driver needs repair; if it can, ` + fixReport
}

// tally groups chips by what they answered, in order of first appearance.
type tally []tallied

type tallied struct {
	answer string
	chips  []npu.ChipID
}

func (t *tally) add(answer string, chip npu.ChipID) {
	for i, row := range *t {
		if row.answer == answer {
			(*t)[i].chips = append(row.chips, chip)
			return
		}
	}
	*t = append(*t, tallied{answer, []npu.ChipID{chip}})
}

func (t tally) String() string {
	rows := pick.Each(t, func(row tallied) string { return fmt.Sprintf("chips %v: %s", row.chips, row.answer) })
	return strings.Join(rows, "; ")
}

// checkEvents subscribes, and leaves again at once.
func (e *exam) checkEvents(ctx context.Context, d *worker.Driver, inv *pb.Inventory) {
	const name = "events"
	if !product.Of(inv.GetProduct()).Subscribes {
		e.skip(name, "this product is polled")
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stood := false
	err := d.Watch(ctx, func() { stood = true; cancel() }, func(driver.Event) {})
	if stood {
		e.pass(name, "the driver accepts a subscription")
		return
	}
	fix := fixCall(err)
	if errors.Is(err, call.Occupied) {
		fix = "the driver allows 64 subscribers on a node: stop one that is not needed"
	}
	e.add(name, Failed, err.Error()+"; so short faults and one-off notices would go unseen", fix)
}
