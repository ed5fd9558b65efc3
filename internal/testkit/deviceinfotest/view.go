// Package deviceinfotest takes a device-info ConfigMap apart, for tests.
package deviceinfotest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/pick"
)

// View is a ConfigMap's data, taken apart. The lists hold chip names.
type View struct {
	deviceinfo.Config
	Free, Unhealthy, NetworkUnhealthy, Recovering, Isolated []string

	Faults   []deviceinfo.Fault
	Reasons  map[string][]deviceinfo.Reason
	Releases map[string][]deviceinfo.Release
}

// Parse reads a ConfigMap's data as strictly as the rest of MindCluster does.
func Parse(data map[string]string) (v View, err error) {
	if v.Config, err = deviceinfo.ParseConfig(data[deviceinfo.KeyDeviceInfo]); err != nil {
		return v, err
	}
	decode := func(key, text string, into any) {
		if bad := json.Unmarshal([]byte(cmp.Or(text, "null")), into); bad != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", key, bad))
		}
	}
	for key, value := range v.DeviceInfo.DeviceList {
		switch {
		case strings.HasSuffix(key, "-Fault"):
			decode(key, value, &v.Faults)
		case strings.HasSuffix(key, "-Unhealthy"):
			v.Unhealthy = names(value)
		case strings.HasSuffix(key, "-NetworkUnhealthy"):
			v.NetworkUnhealthy = names(value)
		case strings.HasSuffix(key, "-Recovering"):
			v.Recovering = names(value)
		case !strings.Contains(key, "-"):
			v.Free = names(value)
		}
	}
	v.Isolated = names(data[deviceinfo.KeyIsolated])
	decode(deviceinfo.KeyReasons, data[deviceinfo.KeyReasons], &v.Reasons)
	decode(deviceinfo.KeyReleases, data[deviceinfo.KeyReleases], &v.Releases)
	return v, err
}

// Fault returns the entry for one side of a chip, or the zero value if there is none.
func (v View) Fault(chip, side string) deviceinfo.Fault {
	return pick.First(v.Faults, func(f deviceinfo.Fault) bool { return f.Chip == chip && f.Type == side })
}

func names(list string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(list, ",")
}
