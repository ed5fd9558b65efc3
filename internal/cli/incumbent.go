package cli

import (
	"slices"
	"strings"
)

// modernArgs rewrites the single-dash flags of Huawei's Ascend Device Plugin as ours.
func modernArgs(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if name, _, _ := strings.Cut(arg, "="); name == "-hotReset" || name == "--hotReset" {
			args[i] = "--hot-reset" + arg[len(name):]
		}
	}
	return args
}
