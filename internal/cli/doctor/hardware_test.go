package doctor_test

import (
	"path/filepath"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/npu"
)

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
