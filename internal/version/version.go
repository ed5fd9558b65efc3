// Package version says which build of npuguard this is.
package version

import "runtime/debug"

// String returns the module's version, or "(devel)" for a build from a checkout with no tag.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
