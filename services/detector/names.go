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
		// A ConfigMap that is made anew is missing for a moment, and no pod could start under another resource.
		if src.Missing() {
			if last, _ := devicenames.Compile(configfile.Read(s.spare(src.Name))); len(last) > 0 {
				return []*pb.Problem{{File: src.Name, Message: "there is no such file, so its last names stay in force: to drop them, write [] in it"}}
			}
		}
		custom, problems := devicenames.Compile(src)
		if !configfile.HasError(problems) {
			name(custom)
		}
		return problems
	})
}
