package doctor

import (
	"context"
	"errors"
	"fmt"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/hangconfig"
	"github.com/npuguard/npuguard/internal/driver"
	"github.com/npuguard/npuguard/internal/driver/worker"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
)

const hangReadings = "hang-readings"

var errProcessUnseen = errors.New("the chip's processes cannot be seen")

func (e *exam) checkHangFile() {
	if src := e.read(configfile.HangName); !src.Missing() && e.examines(role.Detector) {
		settings, problems := hangconfig.Compile(src)
		e.judgeFile("hang-detection", "it is "+either("on", "off")(settings.Enabled), problems)
	}
}

// hangQueries makes every reading of a sample, also on a chip that is idle.
func (e *exam) hangQueries(d *worker.Driver) []query {
	settings, problems := hangconfig.Compile(e.read(configfile.HangName))
	if !e.examines(role.Detector) || !settings.Enabled && !configfile.HasError(problems) {
		return nil
	}
	return []query{{hangReadings, func(ctx context.Context, chip npu.ChipID) (string, error) {
		if _, err := d.CoreUse(ctx, chip); err != nil {
			return "", err
		}
		answer := "AI cores, CPU time"
		for _, optional := range []struct {
			name string
			read func(context.Context, npu.ChipID) (int64, error)
		}{{"HBM", d.MemoryUse}, {"traffic", d.Traffic}} {
			if _, err := optional.read(ctx, chip); err == nil {
				answer += ", " + optional.name
			} else if !errors.Is(err, driver.ErrUnsupported) {
				return "", err
			}
		}
		pids, _ := d.Tenants(ctx, chip) // the check "processes" tells of a failure
		if _, err := d.CPUTime(ctx, chip, pids); err != nil {
			return "", fmt.Errorf("%w: %w", errProcessUnseen, err)
		}
		return answer, nil
	}, Warning, "a job that hangs goes unseen"}}
}
