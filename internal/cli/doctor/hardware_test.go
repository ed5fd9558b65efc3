package doctor_test

import (
	"path/filepath"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/npu"
)

func TestASplitChipIsNamed(t *testing.T) {
	p := newPatient(t, simulator.Duo)
	p.must(p.sim.Split(3, 2))
	p.examine("warning vnpus: Ascend310P-3", "failed reset-groups: chips [3 2]: Ascend310P-3 is split")
}

func TestProcessesOutOfSightAreAWarning(t *testing.T) {
	p := newPatient(t, simulator.Ascend310B)
	p.Driver.DevDir, p.Driver.ProcDir = t.TempDir(), t.TempDir()
	p.write(filepath.Join(p.Driver.DevDir, "davinci0"), "")
	p.examine("warning open-files: hostPID")
}

func TestLinksAreShown(t *testing.T) {
	p := newPatient(t, simulator.A2)
	p.Driver.Kind, p.Driver.Library, p.Driver.LingquLibrary = worker.Sim, "", ""
	p.must(p.sim.Raise(3, npu.CodeLinkDown))
	p.examine("ok link: chips [3]: down")
}
