package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/dcmi"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	fixReport  = `send the output of "npuguard doctor --json" with a bug report`
	fixLibrary = "the library did not load, or crashed: check it with ldd, and put the folders of what it lacks in LD_LIBRARY_PATH"
)

// Hardware is what the driver lists.
type Hardware struct {
	Product       string `json:"product"`
	Model         string `json:"model"`
	BoardID       string `json:"boardId"`
	DriverVersion string `json:"driverVersion"`
	Resource      string `json:"resource"`
	Chips         []Chip `json:"chips"`
}

// Chip is one chip, and what it answered.
type Chip struct {
	Name        string   `json:"name"`
	LogicID     int32    `json:"logicId"`
	Card        int32    `json:"card"`
	Device      int32    `json:"device"`
	BrotherCard *int32   `json:"brotherCard,omitempty"`
	ResetGroup  []uint32 `json:"resetGroup"`
	ResetTarget uint32   `json:"resetTarget"`
	// Answers holds each call's result or error, by the name of its check.
	Answers map[string]string `json:"answers"`
}

func (e *exam) checkDriver(ctx context.Context) {
	if !e.checkLibrary(ctx) {
		e.skip("inventory", "there is no library to ask")
		return
	}
	chips, err := worker.New(e.Driver)
	if err != nil {
		e.add("inventory", Failed, err.Error(), "correct --driver and --dcmi-library")
		return
	}
	defer chips.Close()
	inventory, err := chips.Inventory(ctx)
	if err != nil {
		e.add("inventory", Failed, err.Error(), e.fixInventory(err))
		return
	}
	inventory = e.Asked.Apply(e.named(inventory), e.SingleDie)
	e.checkInventory(inventory)
	e.checkMixedInsert(inventory)
	e.checkOffering(inventory)
	e.checkVNPUs(inventory)
	e.checkGroups(inventory)
	e.checkEvents(ctx, chips, inventory)
	e.checkCalls(ctx, chips, inventory)
	e.checkA3(ctx, chips, inventory)
	e.checkTopology(ctx, chips, inventory)
	e.skip("reset", "a reset cannot be tried without making one")
}

func (e *exam) checkLibrary(ctx context.Context) (found bool) {
	if e.Driver.Kind != worker.DCMI {
		e.skip("library", "the simulator needs none")
		return true
	}
	path, err := dcmi.Find(ctx, dcmi.ChipsFile, e.Driver.Library)
	if err != nil {
		e.add("library", Failed, err.Error(), "install the Ascend driver; in a container, mount the host's /usr/local/Ascend/driver read-only")
		return false
	}
	e.pass("library", "%s", path)
	return true
}

func (e *exam) fixInventory(err error) string {
	switch {
	case e.Driver.Kind == worker.Sim:
		return `start "npuguard sim serve" with the same --state-dir`
	case errors.Is(err, call.NotPermitted):
		return fixPrivileges
	case errors.Is(err, worker.ErrLost):
		return fixLibrary
	}
	return `see whether "npu-smi info" works here; if it does not, load the driver and give a container /dev/davinci_manager; if it does, ` + fixReport
}

func (e *exam) checkInventory(inv *pb.Inventory) {
	h := &Hardware{
		Product: product.Of(inv.GetProduct()).Title, Model: inv.GetChipModel(), BoardID: fmt.Sprintf("%#x", inv.GetBoardId()),
		DriverVersion: inv.GetDriverVersion(), Resource: inv.GetResource(),
	}
	for _, c := range inv.GetChips() {
		h.Chips = append(h.Chips, Chip{
			Name: c.GetName(), LogicID: c.GetLogicId(), Card: c.GetCardId(), Device: c.GetDeviceId(), BrotherCard: c.BrotherCardId,
			ResetGroup: c.GetResetGroup(), ResetTarget: c.GetResetTarget(), Answers: map[string]string{},
		})
	}
	e.report.Hardware = h
	found := fmt.Sprintf("%d of %s (%s, board %s), as %s", len(h.Chips), h.Product, h.Model, h.BoardID, strings.Join(product.Offered(inv), ", "))
	switch {
	case inv.GetPartial():
		e.add("inventory", Failed, fmt.Sprintf("%s; only %d of %d chips answer", found, len(h.Chips), len(h.Chips)+int(inv.GetMissingChips())),
			`wait for the node to finish booting; if "npu-smi info" still lacks a chip, it needs repair`)
	case inv.GetProduct() == pb.Product_PRODUCT_UNSPECIFIED:
		e.add("inventory", Warning, found+"; npuguard does not know this product", fixReport)
	default:
		e.pass("inventory", "%s", found)
	}
}

func (e *exam) checkGroups(inv *pb.Inventory) {
	var groups []string
	var without tally
	for _, c := range inv.GetChips() {
		if group := fmt.Sprint(c.GetResetGroup()); len(c.GetResetGroup()) == 0 {
			without.add(c.GetNoGroupCause(), npu.ChipID(c.GetId()))
		} else if !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	if len(without) == 0 {
		e.pass("reset-groups", "%s", strings.Join(groups, " "))
		return
	}
	fix := fixReport
	switch {
	case inv.GetPartial():
		fix = "get every chip to answer"
	case inv.GetProduct() == pb.Product_PRODUCT_A3:
		fix = "upgrade the driver, and " + fixPrivileges
	}
	e.add("reset-groups", e.forResets(), "never reset: "+without.String(), fix)
}
