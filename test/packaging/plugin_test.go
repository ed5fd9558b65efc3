//go:build packaging

package packaging

import (
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// To compile the plugin's Kubernetes libraries takes minutes for each platform. So the proof has two cheaper halves:
// all its code is type-checked for each system, and "make dist" packs a small program in its place.

const baseURL = "https://example.com/npuguard"

// smallPlugin returns the setting under which the plugin only prints its version.
func smallPlugin(t *testing.T) string {
	source, overlay := filepath.Join(t.TempDir(), "main.go"), filepath.Join(t.TempDir(), "overlay.json")
	bustest.Must(t, os.WriteFile(source, []byte(`package main; import "`+module+`/internal/host/version"; func main() { println(version.String()) }`), 0o644))
	bustest.Must(t, os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": {%q: %q}}`, filepath.Join(checkout(t), "cmd/kubectl-npuguard/main.go"), source), 0o644))
	return "GOFLAGS=" + os.Getenv("GOFLAGS") + " -overlay=" + overlay
}

// checkKrew does with each platform what Krew would.
func checkKrew(t *testing.T, dist, version string) {
	var manifest struct {
		APIVersion, Kind string
		Metadata         struct{ Name string }
		Spec             struct {
			Version, Homepage, ShortDescription, Description, Caveats string
			Platforms                                                 []struct {
				Selector         struct{ MatchLabels struct{ OS, Arch string } }
				URI, SHA256, Bin string
			}
		}
	}
	text, err := os.ReadFile(filepath.Join(dist, "npuguard.yaml"))
	bustest.Must(t, err)
	bustest.Must(t, yaml.UnmarshalStrict(text, &manifest))
	if m := manifest; m.APIVersion != "krew.googlecontainertools.github.com/v1alpha2" || m.Kind != "Plugin" || m.Metadata.Name != "npuguard" ||
		m.Spec.Version != version || m.Spec.ShortDescription == "" || m.Spec.Description == "" {
		t.Errorf("the manifest is:\n%s", text)
	}
	var platforms []string
	for _, p := range manifest.Spec.Platforms {
		system, arch, dir := p.Selector.MatchLabels.OS, p.Selector.MatchLabels.Arch, t.TempDir()
		platforms = append(platforms, system+"/"+arch)
		archive := filepath.Join(dist, strings.TrimPrefix(p.URI, baseURL+"/"))
		packed, err := os.ReadFile(archive)
		bustest.Must(t, err)
		if sum := fmt.Sprintf("%x", sha256.Sum256(packed)); sum != p.SHA256 {
			t.Errorf("%s has the checksum %s, and not %s", p.URI, sum, p.SHA256)
		}
		if names := run(t, dir, nil, "tar", "xvzf", archive); names != "LICENSE\n"+p.Bin+"\n" || strings.HasSuffix(p.Bin, ".exe") != (system == "windows") {
			t.Errorf("%s holds %q", p.URI, names)
		}
		info, err := buildinfo.ReadFile(filepath.Join(dir, p.Bin))
		bustest.Must(t, err)
		for _, setting := range []string{"GOOS=" + system, "GOARCH=" + arch, "CGO_ENABLED=0"} {
			if !strings.Contains(info.String(), setting+"\n") {
				t.Errorf("%s was not built with %s", p.URI, setting)
			}
		}
		if system == runtime.GOOS && arch == runtime.GOARCH {
			if out := run(t, dir, nil, filepath.Join(dir, p.Bin)); out != version+"\n" {
				t.Errorf("the version is %q", out)
			}
		}
	}
	if got := strings.Join(platforms, " "); got != "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64" {
		t.Errorf("the platforms are %s", got)
	}
}

type importer func(path string) (*types.Package, error)

func (i importer) Import(path string) (*types.Package, error) { return i(path) }

func TestThePluginIsSoundOnEachSystemWithoutCgo(t *testing.T) {
	t.Parallel()
	for system, arch := range map[string]string{"linux": "amd64", "darwin": "arm64", "windows": "amd64"} {
		env := []string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + arch}
		list := []string{"list", "-deps", "-json=Dir,ImportPath,GoFiles,ImportMap,Standard", "./cmd/kubectl-npuguard"}
		out := run(t, checkout(t), env, "go", list...)
		packages := json.NewDecoder(strings.NewReader(out[strings.Index(out, "{"):])) // after any word of downloads
		files, checked := token.NewFileSet(), map[string]*types.Package{"unsafe": types.Unsafe}
		for packages.More() { // each comes after its imports
			var p struct {
				Dir, ImportPath string
				GoFiles         []string
				ImportMap       map[string]string
				Standard        bool
			}
			if bustest.Must(t, packages.Decode(&p)); checked[p.ImportPath] != nil {
				continue
			}
			var trees []*ast.File
			for _, name := range p.GoFiles {
				tree, err := parser.ParseFile(files, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
				bustest.Must(t, err)
				trees = append(trees, tree)
			}
			config := types.Config{
				// The API's types are most of the code. They are generated, and the same on every system.
				IgnoreFuncBodies: p.Standard || strings.HasPrefix(p.ImportPath, "k8s.io/api/"), Sizes: types.SizesFor("gc", arch),
				Importer: importer(func(path string) (*types.Package, error) { return checked[cmp.Or(p.ImportMap[path], path)], nil }),
			}
			var err error
			if checked[p.ImportPath], err = config.Check(p.ImportPath, files, trees, nil); err != nil {
				t.Fatalf("for %s: %v", system, err)
			}
		}
		if checked[module+"/cmd/kubectl-npuguard"] == nil {
			t.Errorf("for %s the plugin itself was not checked", system)
		}
	}
}
