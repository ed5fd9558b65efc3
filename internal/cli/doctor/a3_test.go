package doctor_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/testkit/simlib"
)

func TestSwitchesAndTheMultiDiePolicyAreShownAndLeftAlone(t *testing.T) {
	p := newPatient(t, simulator.A3)
	p.SingleDie, p.Driver.DevDir = true, t.TempDir()
	p.write(filepath.Join(p.Driver.DevDir, "lqdcmi_pcidev"), "")
	p.must(p.sim.RaiseSwitch("[0x08520003,na,L2,na]", simulator.SwitchPlace{Chip: 2, Ports: []uint16{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}}))
	p.examine("ok switch-library: liblingqu-dcmi.so", "ok switch-device: lqdcmi_pcidev", "ok switch-faults: 10 active faults: [0x08520003,na,L2,na] on ",
		"ok switch-events: accepts", "ok switch-table: SwitchFaultCode.json", "warning multi-die-policy: one container, but --single-die is true")
	if slices.ContainsFunc(p.sim.Calls(), func(c simulator.Call) bool { return c.Func == call.SetDiePolicy }) {
		t.Error("the doctor set the policy")
	}
}

func TestWhatKeepsTheSwitchesUnknownIsNamed(t *testing.T) {
	p := newPatient(t, simulator.A3)
	p.Driver.DevDir, p.Driver.LingquLibrary = t.TempDir(), filepath.Join(p.ConfigDir, "absent.so")
	p.write(filepath.Join(p.ConfigDir, configfile.SwitchName), "{")
	p.examine("failed switch-library: no usable liblingqu-dcmi.so", "failed switch-device: privileged", "failed switch-table: SwitchFaultCode.json")

	p.Driver.LingquLibrary = simlib.BuildLingqu(t)
	p.must(os.Remove(filepath.Join(p.ConfigDir, configfile.SwitchName)))
	p.must(p.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.SwitchInit, Status: -8004}))
	p.examine("failed switch-faults: /dev/lqdcmi_pcidev will not open", "failed switch-device: privileged", "failed switch-table: there is no")
}
