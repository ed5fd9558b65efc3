package option

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/host/sentinel"
)

// Sentinel adds --reboot-sentinel.
func Sentinel(flags *pflag.FlagSet) *sentinel.File {
	return (*sentinel.File)(flags.String("reboot-sentinel", "", "keep this `file` while the node asks for a reboot, for kured (default none)"))
}

// CheckSentinel refuses a file that cannot be kept.
func CheckSentinel(f sentinel.File) error {
	if f == "" {
		return nil
	}
	if err := f.Check(); err != nil {
		return fmt.Errorf("--reboot-sentinel=%.200q cannot be kept, as %w: %s", string(f), err, sentinel.Advice)
	}
	return nil
}
