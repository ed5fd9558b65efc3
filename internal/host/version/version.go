// Package version says which build of npuguard this is.
package version

import "runtime/debug"

// release is set by the linker in "make dist".
var release string //nolint:gochecknoglobals // the linker can set only a variable

// String returns the release, else the module's version, which is "(devel)" for a build from a checkout with no tag.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
