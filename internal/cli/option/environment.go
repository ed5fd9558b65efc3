package option

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// Variable returns the variable that stands for a flag.
func Variable(flag string) string {
	return "NPUGUARD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// ApplyEnvironment sets each flag that was not given from its variable.
func ApplyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		value, set := os.LookupEnv(Variable(f.Name))
		if !set || f.Changed || f.Name == "help" || f.Name == "version" || err != nil {
			return
		}
		if bad := flags.Set(f.Name, value); bad != nil {
			err = fmt.Errorf("%s: %w", Variable(f.Name), bad)
		}
	})
	return err
}
