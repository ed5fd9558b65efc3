package upgrader

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/switchtable"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/switches"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// switchWatch judges the switches of an A3 node. It stands beside the core, so no checkpoint or replay knows of it.
type switchWatch struct {
	*switches.Judge
	stop     context.CancelFunc
	askedFor stamp.Stamp // the last deadline at which a list was asked for
}

// followSwitches starts or ends the watch, as the product demands.
func (s *service) followSwitches(product pb.Product, saved *pb.UpgraderState) {
	switch wanted := product == pb.Product_PRODUCT_A3; {
	case wanted && s.switches == nil:
		stopped, stop := context.WithCancel(context.Background())
		w := &switchWatch{Judge: switches.Restore(saved), stop: stop}
		s.switches = w
		table := w.Table()
		s.sh.Go(func(ctx context.Context) error {
			defer context.AfterFunc(ctx, stop)()
			return s.watchSwitchTable(stopped, w, table)
		})
	case !wanted && s.switches != nil && product != pb.Product_PRODUCT_UNSPECIFIED:
		s.switches.stop()
		s.switches = nil
	}
}

func (s *service) watchSwitchTable(ctx context.Context, w *switchWatch, table *pb.SwitchTable) error {
	path, err := filepath.Abs(filepath.Join(s.configDir, configfile.SwitchName))
	if err != nil {
		return err
	}
	configfile.WatchPaths(ctx, slices.Values([]string{path}), func() {
		loaded, problems := switchtable.Compile(configfile.Read(path), table)
		table = loaded
		// It fails only when the watch is ending.
		_ = s.sh.Do(ctx, func(step *shell.Step) {
			if changed, news := w.SetTable(loaded, problems, step.Now()); changed && s.switches == w {
				logProblems(s.sh.Log, problems)
				s.sh.Log.Info("switch table in force", "codes", len(loaded.GetLevels()))
				s.tellOfSwitches(step, news)
			}
		})
	})
	return nil
}

// switchFact takes any fact of the journal.
func (s *service) switchFact(step *shell.Step, f *pb.Fact) {
	s.followSwitches(f.GetInventory().GetProduct(), nil)
	if s.switches == nil {
		return
	}
	if changed, news := s.switches.Apply(f); changed {
		s.tellOfSwitches(step, news)
	}
}

func (s *service) tellOfSwitches(step *shell.Step, news *pb.SwitchesJudged) {
	if step.Changed(); news == nil || s.rebuilding {
		return
	}
	step.Publish(&pb.Fact{Body: &pb.Fact_SwitchesJudged{SwitchesJudged: news}})
	step.After(func() { logSwitches(s.sh.Log, news.GetHealth()) })
}

// askForSwitches has the node read again when a mask's time is up. Once is enough: the detector reports
// the next list that it gets, and so does a new one.
func (s *service) askForSwitches(step *shell.Step) {
	if s.switches == nil {
		return
	}
	switch due := s.switches.Deadline(); {
	case due == nil:
	case step.Now().Until(*due) > 0:
		step.WakeAt(*due)
	case *due != s.switches.askedFor:
		s.switches.askedFor, s.reader.everything = *due, true
	}
}
