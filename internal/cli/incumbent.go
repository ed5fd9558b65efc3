package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/npuguard/npuguard/internal/cli/serve"
	"github.com/npuguard/npuguard/internal/config/configfile"
)

// incumbentName is the executable that the manifests of Huawei's Ascend Device Plugin start.
const incumbentName = "device-plugin"

// translation is the incumbent's command line on its way to becoming ours.
type translation struct {
	args     []string
	warnings []string

	found, positional bool
	version           bool
	healthz           bool
	healthzPort       string
}

// modernArgs rewrites the incumbent's flags as ours, and returns a warning for each that has no
// effect. Given with no subcommand, or to an executable of the incumbent's name, they mean "run".
func modernArgs(root *cobra.Command, executable string, args []string) (modern, warnings []string, err error) {
	named := len(args) > 0 && !strings.HasPrefix(args[0], "-")
	name := "run"
	if named {
		name = args[0]
	}
	i := slices.IndexFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == name })
	if i < 0 || name != "run" && root.Commands()[i].GroupID != serve.Group {
		return args, nil, nil
	}
	flags := root.Commands()[i].Flags()
	t := translation{args: []string{}}
	if err := t.read(flags, args); err != nil {
		return nil, nil, err
	}
	switch {
	case t.version:
		return []string{"--version"}, nil, nil
	case !named && !t.positional && (t.found || filepath.Base(executable) == incumbentName):
		t.args = slices.Insert(t.args, 0, "run")
	case !named:
		return t.args, t.warnings, nil
	}
	if t.healthz {
		// On every address, since kubelet probes the pod's. It goes first, so that --http-listen wins.
		t.args = slices.Insert(t.args, 1, "--http-listen=:"+cmp.Or(t.healthzPort, "11251"))
	} else if t.healthzPort != "" {
		t.warn("healthz-address", "-enable-healthz is not set")
	}
	return t.args, t.warnings, nil
}

func (t *translation) read(ours *pflag.FlagSet, args []string) error {
	theirs := incumbentFlags()
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			t.args = append(t.args, args[i:]...)
			break
		}
		// Go's flag package takes one dash or two.
		name, value, hasValue := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(arg, "-"), "-"), "=")
		flag, known := theirs[name]
		// Left to our own parser, it would be read as a row of one-letter flags.
		if !known && len(name) > 1 && strings.HasPrefix(arg, "-"+name) {
			return unknownFlag(name, ours)
		}
		if isFlag := strings.HasPrefix(arg, "-"); !isFlag || !known {
			t.args, t.positional = append(t.args, arg), t.positional || !isFlag
			if own := ours.Lookup(name); isFlag && own != nil && own.NoOptDefVal == "" && !hasValue && i+1 < len(args) {
				i++
				t.args = append(t.args, args[i]) // a value, whatever it looks like
			}
			continue
		}
		switch {
		case hasValue:
		case flag.boolean:
			value = "true"
		case i+1 == len(args):
			return fmt.Errorf("-%s needs a value", name)
		default:
			i++
			value = args[i]
		}
		t.found = true
		if err := flag.apply(t, name, value); err != nil {
			return fmt.Errorf("-%s=%.40q: %w", name, value, err)
		}
	}
	return nil
}

// unknownFlag names a word that was given after one dash, and the flag that was likely meant.
func unknownFlag(name string, ours *pflag.FlagSet) error {
	var flags []string
	ours.VisitAll(func(f *pflag.Flag) { flags = append(flags, f.Name) })
	if slices.Contains(flags, name) || name == "help" {
		return fmt.Errorf("unknown flag -%s: did you mean --%[1]s?", name)
	}
	if meant, found := configfile.Suggest(name, slices.Sorted(maps.Keys(incumbentFlags()))); found {
		return fmt.Errorf("unknown flag -%.80s: did you mean -%s?", name, meant)
	}
	return fmt.Errorf("unknown flag -%.80s: neither npuguard nor a known release of Ascend Device Plugin has it", name)
}

func (t *translation) set(flag, value string) { t.args = append(t.args, "--"+flag+"="+value) }

func (t *translation) warn(name, why string) {
	if warning := "-" + name + " has no effect: " + why; !slices.Contains(t.warnings, warning) {
		t.warnings = append(t.warnings, warning)
	}
}

// incumbentFlag is what becomes of one flag.
type incumbentFlag struct {
	boolean bool
	apply   func(t *translation, name, value string) error
}

// errLacking marks a flag that asks for what npuguard does not do.
var errLacking = errors.New("npuguard does not do that")

func textFlag(apply func(t *translation, name, value string) error) incumbentFlag {
	return incumbentFlag{apply: apply}
}

func boolFlag(apply func(t *translation, name string, on bool) error) incumbentFlag {
	return incumbentFlag{boolean: true, apply: func(t *translation, name, value string) error {
		on, err := strconv.ParseBool(value)
		if err != nil {
			return errors.New("use true or false")
		}
		return apply(t, name, on)
	}}
}

func intFlag(least, most int, apply func(t *translation, name string, n int) error) incumbentFlag {
	return textFlag(func(t *translation, name, value string) error {
		n, err := strconv.Atoi(value)
		if err != nil || n < least || n > most {
			return fmt.Errorf("use a whole number from %d to %d", least, most)
		}
		return apply(t, name, n)
	})
}
