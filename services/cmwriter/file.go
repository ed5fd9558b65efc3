package cmwriter

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/host/dirwatch"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

const (
	// maxFileBytes is above the most that a ConfigMap can hold.
	maxFileBytes = 2 << 20
	// saveTime, in real time, is left to an editor to finish saving.
	saveTime = 50 * time.Millisecond
)

// fileStore keeps the ConfigMap as a YAML file. The hash of the file stands in for the resourceVersion.
type fileStore struct {
	path, name string
	log        *slog.Logger
	mu         sync.Mutex // keeps a read from finding a write half done
}

func (s *fileStore) watch(ctx context.Context, report func(*corev1.ConfigMap, error)) {
	ours := func(name string) bool {
		return name == filepath.Base(s.path) || strings.HasPrefix(name, replacedPrefix)
	}
	dirwatch.Watch{Dirs: []string{filepath.Dir(s.path)}, Only: ours, Delay: saveTime}.Run(ctx, s.log, func() { report(s.read()) })
}

// read is strict, or a line indented by mistake could pass for an empty list. So is the name, which comes last in a file.
func (s *fileStore) read() (*corev1.ConfigMap, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.restore(false); err != nil {
		return nil, err
	}
	text, version, err := load(s.path)
	if version == "" {
		return nil, err
	}
	object := &corev1.ConfigMap{}
	if err := yaml.UnmarshalStrict(text, object); err != nil {
		return nil, fmt.Errorf("mend or delete %s: %w", s.path, err)
	}
	if object.Name != s.name {
		return nil, fmt.Errorf("mend or delete %s: its metadata.name is not %s", s.path, s.name)
	}
	object.ResourceVersion = version
	return object, nil
}

// load gives no version if there is no file.
func load(path string) (text []byte, version string, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	if text, err = io.ReadAll(io.LimitReader(file, maxFileBytes+1)); err != nil {
		return nil, "", err
	}
	if len(text) > maxFileBytes {
		return nil, "", fmt.Errorf("mend or delete %s: it is larger than %d bytes", path, maxFileBytes)
	}
	return text, versionOf(text), nil
}

func versionOf(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

func (s *fileStore) write(object *corev1.ConfigMap) error {
	plain := *object
	plain.APIVersion, plain.Kind, plain.ResourceVersion = "v1", "ConfigMap", ""
	text, err := toYAML(plain)
	if err != nil {
		return err
	}
	next, done, err := s.stage(text)
	defer done()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.restore(true); err != nil {
		return err
	}
	if _, version, err := load(s.path); err != nil {
		return err
	} else if version != object.ResourceVersion {
		return core.ErrChanged
	}
	return s.replace(next, object.ResourceVersion, versionOf(text))
}

// unprintable matches what JSON leaves as it is and YAML refuses to read. A person's reason may hold any of it.
var unprintable = regexp.MustCompile(`[\x7f-\x9f\x{fffe}\x{ffff}]`)

func toYAML(object corev1.ConfigMap) ([]byte, error) {
	text, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML(unprintable.ReplaceAllFunc(text, func(char []byte) []byte {
		return fmt.Appendf(nil, `\u%04x`, []rune(string(char))[0])
	}))
}
