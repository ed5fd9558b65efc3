package doctor_test

import (
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
)

func TestMissingLevelsAreExplained(t *testing.T) {
	p := newPatient(t, simulator.A5Server)
	p.write(p.NICMap, `{"npuNics":[{"nicNames":["eth0"]}]}`)
	p.must(p.sim.Break(simulator.Trouble{Effect: simulator.Fail, Func: call.EIDs, Chips: []npu.ChipID{2, 3}}))
	report := p.examine("failed nic-map: npuId is missing", "warning topology-file: atlas_850_1.json: cannot be read",
		"warning topology: no level 0 (UB) of chips 2-3: the EIDs cannot be read: eids: DCMI error -8005")
	if strings.Contains(report, "198.51.100.") {
		t.Error("the report has a chip's address")
	}
}
