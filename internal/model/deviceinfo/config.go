package deviceinfo

import (
	"encoding/json"
	"errors"
	"fmt"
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
