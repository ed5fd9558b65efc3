// Package builtin holds the plugins that come with npuguard. Of npuguard it imports only package
// hook, so they can do nothing that an outside plugin cannot.
package builtin

import "github.com/npuguard/npuguard/hook"

// Entry is a plugin, and which hooks it has.
type Entry struct {
	Plugin hook.Plugin
	Hooks  []string // named as in the plugin file
}

// All returns the plugins by name.
func All() map[string]Entry {
	return map[string]Entry{
		"outbandReset": {Plugin: OutbandReset{}, Hooks: []string{"CustomReset"}},
		"resetRecord":  {Plugin: ResetRecord{}, Hooks: []string{"PreReset", "AfterReset"}},
		"npuSnapshot":  {Plugin: NPUSnapshot{}, Hooks: []string{"PreReset"}},
	}
}

func codeNames(codes []hook.Code) []string {
	names := []string{}
	for _, c := range codes {
		names = append(names, c.String())
	}
	return names
}
