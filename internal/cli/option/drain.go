package option

import (
	"errors"
	"strings"

	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// DrainMode is the value of --reset-drain.
type DrainMode pb.DrainMode

func (d *DrainMode) String() string { return words.Enum(pb.DrainMode(*d), "DRAIN_MODE_") }

// Type implements [pflag.Value].
func (*DrainMode) Type() string { return "mode" }

// Set implements [pflag.Value].
func (d *DrainMode) Set(value string) error {
	mode := pb.DrainMode_value["DRAIN_MODE_"+strings.ToUpper(value)]
	if mode == 0 {
		return errors.New("use idle, hold or evict")
	}
	*d = DrainMode(mode)
	return nil
}
