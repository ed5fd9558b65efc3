package deviceinfo

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// maxUpdateTime is the end of the year 9999. A later time is damage, and to grow from it could overflow.
const maxUpdateTime = 253402300799

// ErrCheckCode means that ClusterD would refuse the ConfigMap.
var ErrCheckCode = errors.New("the CheckCode does not match")

// ParseConfig reads DeviceInfoCfg and verifies its CheckCode.
func ParseConfig(text string) (config Config, err error) {
	if err := json.Unmarshal([]byte(text), &config); err != nil {
		return config, fmt.Errorf("%s: %w", KeyDeviceInfo, err)
	}
	if config.CheckCode != config.DeviceInfo.CheckCode() {
		return config, fmt.Errorf("%s: %w", KeyDeviceInfo, ErrCheckCode)
	}
	return config, nil
}

// UpdateTime returns the time that the object's readers last accepted, or 0.
func (o Object) UpdateTime() int64 {
	config, err := ParseConfig(o.Data[KeyDeviceInfo])
	if err != nil || config.DeviceInfo.UpdateTime > maxUpdateTime {
		return 0
	}
	return config.DeviceInfo.UpdateTime
}

// View is a ConfigMap's data, taken apart. The lists hold chip names.
type View struct {
	Config
	Free, Unhealthy, NetworkUnhealthy, Recovering, Isolated []string

	Faults   []Fault
	Reasons  map[string][]Reason
	Releases map[string][]Release
}

// Parse reads a ConfigMap's data as strictly as the rest of MindCluster does.
func Parse(data map[string]string) (v View, err error) {
	if v.Config, err = ParseConfig(data[KeyDeviceInfo]); err != nil {
		return v, err
	}
	decode := func(key, text string, into any) {
		if bad := json.Unmarshal([]byte(cmp.Or(text, "null")), into); bad != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", key, bad))
		}
	}
	for key, value := range v.DeviceInfo.DeviceList {
		switch {
		case strings.HasSuffix(key, suffixFault):
			decode(key, value, &v.Faults)
		case strings.HasSuffix(key, suffixUnhealthy):
			v.Unhealthy = names(value)
		case strings.HasSuffix(key, suffixNetwork):
			v.NetworkUnhealthy = names(value)
		case strings.HasSuffix(key, suffixRecovering):
			v.Recovering = names(value)
		case !strings.Contains(key, "-"):
			v.Free = names(value)
		}
	}
	v.Isolated = names(data[KeyIsolated])
	decode(KeyReasons, data[KeyReasons], &v.Reasons)
	decode(KeyReleases, data[KeyReleases], &v.Releases)
	return v, err
}

// Fault returns the entry for one side of a chip, or the zero value if there is none.
func (v View) Fault(chip, side string) Fault {
	for _, f := range v.Faults {
		if f.Chip == chip && f.Type == side {
			return f
		}
	}
	return Fault{}
}

func names(list string) []string {
	if list == "" {
		return nil
	}
	return strings.Split(list, ",")
}
