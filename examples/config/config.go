// Package config holds a small configuration for the demo and for tests. Its table lists a dozen
// codes, at least one for each level: a real node needs the whole table that goes with its driver.
package config

import "embed"

// Files holds faultCode.json, faultCustomization.json, SwitchFaultCode.json and hotResetPluginConfiguration.json.
// os.CopyFS(dir, config.Files) makes a configuration directory of them.
//
//go:embed fault*.json hot*.json Switch*.json
var Files embed.FS

// Words holds a kg-config.json for those codes. Its words are examples of our own, and not Huawei's.
//
//go:embed kg-config.json
var Words embed.FS
