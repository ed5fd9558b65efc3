package detector

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/host/durable"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// copyInterval is how often the copy of the topology file is checked.
const copyInterval = 30 * time.Second

// keepCopying runs apart from the polls, as the folder is shared by the cluster and may hang.
func (s *service) keepCopying(ctx context.Context) error {
	const name = "RAS_NET_ROOT_PATH"
	for ctx.Err() == nil {
		wait, cancel := s.sh.Clock.WithTimeout(ctx, copyInterval)
		var problems []*pb.Problem
		if err := s.copyTopologyFile(); err != nil {
			message := words.Safe(fmt.Sprintf("cannot copy the topology file for network diagnosis: %v", err))
			problems = []*pb.Problem{{File: name, Warning: true, Message: words.Clip(message, configfile.MaxMessageBytes)}}
		}
		s.setProblems(name, problems)
		<-wait.Done()
		cancel()
	}
	return nil
}

func (s *service) copyTopologyFile() error {
	s.network.mu.Lock()
	fabric := s.network.fabric
	data := s.network.files[fabric.File()].data
	s.network.mu.Unlock()
	root := s.cfg.Topology.CopyRoot
	if _, err := os.Stat(root); err != nil {
		return err
	}
	superPod, within := fabric.CopyPath()
	if data == nil || superPod == "" {
		return nil
	}
	path := filepath.Join(root, superPod, within)
	if bytes.Equal(configfile.Read(path).Data, data) {
		return nil
	}
	switch err := os.Mkdir(filepath.Dir(path), 0o755); {
	case errors.Is(err, fs.ErrNotExist):
		return nil // ClusterD makes the super pod's folder once diagnosis is switched on
	case err != nil && !errors.Is(err, fs.ErrExist):
		return err
	}
	return durable.WriteFile(path, data, 0o644)
}
