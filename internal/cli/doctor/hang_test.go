package doctor_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/driver/simulator"
)

func TestTheReadingsOfAHangAreTried(t *testing.T) {
	p := newPatient(t, simulator.Ascend310B)
	p.must(p.sim.SetProcesses(0, int32(os.Getpid())))
	p.examine("ok hang-readings: AI cores, CPU time")
	p.must(p.sim.SetProcesses(0, 1<<22+1)) // above any id that Linux gives
	p.examine("warning hang-readings: hostPID")
	p.write(filepath.Join(p.ConfigDir, configfile.HangName), `{"HangDetection":{"Enabled":false}}`)
	p.examine("ok hang-detection: it is off")
}
