package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/switchtable"
	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/dcmi"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// maxSwitchFaults is how many are named.
	maxSwitchFaults = 8
	switchesUnknown = "; so the switches' health would be unknown"
	fixSwitchDevice = "load the Ascend driver's kernel module for the switches; a container must be privileged, or be given /dev/" + call.SwitchDevice
)

// checkA3 makes the checks of what only that product has, and only the detector uses.
func (e *exam) checkA3(ctx context.Context, d *worker.Driver, inv *pb.Inventory) {
	if inv.GetProduct() != pb.Product_PRODUCT_A3 || !e.covers("switches", role.Detector) {
		return
	}
	if e.checkSwitchLibrary(ctx) {
		faults, err := d.SwitchFaults(ctx)
		e.checkSwitchDevice(err == nil)
		if e.checkSwitchFaults(faults, err); err == nil {
			e.checkSwitchEvents(ctx, d)
		}
	} else {
		e.checkSwitchDevice(false)
	}
	e.checkDiePolicy(ctx, d)
}

func (e *exam) checkSwitchLibrary(ctx context.Context) (found bool) {
	const name = "switch-library"
	if e.Driver.Kind != worker.DCMI {
		e.skip(name, "the simulator needs none")
		return true
	}
	path, err := dcmi.Find(ctx, dcmi.SwitchesFile, e.Driver.LingquLibrary)
	if err != nil {
		e.add(name, Failed, err.Error()+switchesUnknown, "install an Ascend driver that has it; in a container, mount the host's /usr/local/Ascend/driver read-only")
		return false
	}
	e.pass(name, "%s", path)
	return true
}

func (e *exam) checkSwitchDevice(answered bool) {
	const name = "switch-device"
	path := filepath.Join(cmp.Or(e.Driver.DevDir, "/dev"), call.SwitchDevice)
	switch _, err := os.Stat(path); {
	case e.Driver.Kind != worker.DCMI:
		e.skip(name, "the simulator needs none")
	case err == nil:
		e.pass(name, "%s", path)
	case answered:
		e.skip(name, "this library works without "+path)
	default:
		e.add(name, Failed, err.Error(), fixSwitchDevice)
	}
}

func (e *exam) checkSwitchFaults(faults []*pb.SwitchFault, err error) {
	const name = "switch-faults"
	if err != nil {
		e.add(name, Failed, err.Error()+switchesUnknown, fixSwitchCall(err))
		return
	}
	if len(faults) == 0 {
		e.pass(name, "none is active")
		return
	}
	slices.SortFunc(faults, switches.Compare)
	var named []string
	for _, f := range faults[:min(len(faults), maxSwitchFaults)] {
		named = append(named, fmt.Sprintf("%s on %s", switches.CodeOf(f), switches.Where(words.Lang{}, f)))
	}
	if more := len(faults) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	e.pass(name, "%s: %s", words.Count(len(faults), "active fault"), strings.Join(named, "; "))
}

// checkSwitchEvents subscribes, and leaves again at once.
func (e *exam) checkSwitchEvents(ctx context.Context, d *worker.Driver) {
	const name = "switch-events"
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stood := false
	if err := d.WatchSwitches(ctx, func() { stood = true; cancel() }, func(driver.SwitchEvent) {}); !stood {
		e.add(name, Warning, err.Error()+"; so switch faults would be found by polling alone", fixSwitchCall(err))
		return
	}
	e.pass(name, "the library accepts a subscription")
}

func fixSwitchCall(err error) string {
	switch {
	case errors.Is(err, call.SwitchNoDevice):
		return fixSwitchDevice
	case errors.Is(err, call.SwitchCrowded):
		return "stop programs that use the library: the detector needs two of the places"
	case errors.Is(err, worker.ErrLost):
		return fixLibrary
	}
	return "install the Ascend driver again, so that the library and the kernel's module match; if that does not help, " + fixReport
}

// checkSwitchTable judges the file wherever it is, and misses it only on an A3.
func (e *exam) checkSwitchTable() {
	const name = "switch-table"
	src, chips := e.read(configfile.SwitchName), e.report.Hardware
	table, problems := switchtable.Compile(src, nil)
	switch absent := "there is no " + filepath.Join(e.ConfigDir, configfile.SwitchName); {
	case !src.Missing():
		e.judgeFile(name, configfile.SwitchName+" lists "+words.Count(len(table.GetLevels()), "code"), problems)
	case chips == nil:
		e.skip(name, absent+", which an A3 node needs")
	case chips.Product == product.Of(pb.Product_PRODUCT_A3).Title:
		e.add(name, Failed, absent+", so no switch fault can be judged", "take it from /usr/local in the Ascend Device Plugin's image")
	}
}

func (e *exam) checkDiePolicy(ctx context.Context, d *worker.Driver) {
	const name = "multi-die-policy"
	meaning := either("the two chips of a card may go to different containers", "both chips of a card go to one container")
	switch single, err := d.SingleDie(ctx); {
	case errors.Is(err, driver.ErrUnsupported) && !e.SingleDie:
		e.skip(name, "this driver has none")
	case err != nil && e.SingleDie:
		e.add(name, Failed, err.Error()+"; so --single-die may not work", fixCall(err))
	case err != nil:
		e.add(name, Warning, err.Error(), fixCall(err))
	case single == e.SingleDie:
		e.pass(name, "%s", meaning(single))
	case e.DryRun:
		e.pass(name, "%s; a dry run leaves that as it is", meaning(single))
	default:
		e.add(name, Warning, fmt.Sprintf("%s, but --single-die is %t", meaning(single), e.SingleDie),
			`the detector sets the policy when it starts, so give it the flag that your jobs need; if it runs, "npuguard status" says why it cannot`)
	}
}
