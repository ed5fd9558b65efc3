package detector

import (
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/devicenames"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// followNames must come before the first inventory, or the chips would have other names for a moment.
func (s *service) followNames() {
	name := func(custom []product.Custom) {
		s.track(func(t *core.Tracker) { t.SetNaming(product.Naming{Custom: custom, MixedInsert: s.cfg.MixedInsert}) })
		s.news.Raise()
	}
	name(nil) // for a file that is broken and never was good
	s.followConfig(configfile.NamesName, func(src configfile.Source) []*pb.Problem {
		custom, problems := devicenames.Compile(src)
		if !configfile.HasError(problems) {
			name(custom)
		}
		return problems
	})
}
