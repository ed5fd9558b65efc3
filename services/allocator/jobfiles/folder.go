package jobfiles

import (
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/services/allocator/jobdir"
)

// kind is one of the ConfigMaps that each job may have.
type kind struct {
	parent string // the directory that holds every job's folder, under [Config.Dir]
	prefix string // of the ConfigMap's name
	key    string // the file that the job acts on
	aside  string // a file that it then reads, if any
}

func kinds() []kind {
	return []kind{
		{parent: "restore/reset", prefix: "reset-config-", key: "reset.json", aside: "restartType"},
		{parent: "cluster-info/datatrace-config", prefix: "data-trace-", key: "profilingSwitch"},
	}
}

// keys are in the order of writing, so that a job which sees a new signal also sees what goes with it.
func (k kind) keys() []string {
	if k.aside == "" {
		return []string{k.key}
	}
	return []string{k.aside, k.key}
}

// Parents returns the directories under dir that hold the jobs' folders.
func Parents(dir string) []string {
	return pick.Each(kinds(), func(k kind) string { return filepath.Join(dir, k.parent) })
}

// folder is the copy of one ConfigMap. Only [kind.folder] makes one, so its name is always one element of a path.
type folder struct {
	kind
	namespace, job string
}

// folder reports false for names that no job could have.
func (k kind) folder(namespace, job string) (folder, bool) {
	return folder{k, namespace, job}, jobdir.Valid(namespace, job)
}

// parse is the inverse of [folder.name]. A namespace has no dot.
func (k kind) parse(name string) (folder, bool) {
	namespace, configMap, _ := strings.Cut(name, ".")
	job, ok := strings.CutPrefix(configMap, k.prefix)
	if !ok {
		return folder{}, false
	}
	return k.folder(namespace, job)
}

func (f folder) configMap() string { return f.prefix + f.job }

func (f folder) name() string { return f.namespace + "." + f.configMap() }

// mayHaveConfigMap is false for a job such as My_Job: a label may hold what no ConfigMap's name can.
func (f folder) mayHaveConfigMap() bool {
	return len(validation.IsDNS1123Subdomain(f.configMap())) == 0
}
