// Package devicenames reads deviceNameCustomization.json, in which an operator names chips and their resource.
package devicenames

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The fields of an entry.
const (
	fieldType     = "ResourceType"
	fieldResource = "DevicePublicType"
	fieldPrefix   = "DevicePublicNamePre"
	fieldRank     = "PodConfigurationName"
)

// ranked is the only type whose rank annotation the Ascend Device Plugin renames.
const ranked = "Ascend910"

// Compile returns the file's entries, one for each type at most. A missing file has none, and so has one with any error.
func Compile(src configfile.Source) ([]product.Custom, []*pb.Problem) {
	if src.Missing() {
		return nil, nil
	}
	root, report, ok := configfile.Parse(src)
	if !ok {
		return nil, report.Problems()
	}
	var entries []product.Custom
	for _, item := range root.List() {
		entry, ok := readEntry(item)
		if !ok {
			continue
		}
		if i := slices.IndexFunc(entries, func(e product.Custom) bool { return e.Replaces == entry.Replaces }); i >= 0 {
			item.Warnf("%s has an earlier entry, which is ignored", entry.Replaces)
			entries = slices.Delete(entries, i, i+1)
		}
		entries = append(entries, entry)
	}
	problems := report.Problems()
	if configfile.HasError(problems) {
		return nil, problems
	}
	return entries, problems
}

func readEntry(item configfile.Value) (entry product.Custom, ok bool) {
	// The Ascend Device Plugin reads the last three too, and sets them itself.
	o, ok := item.Object(fieldType, fieldResource, fieldPrefix, fieldRank, "Old"+fieldResource, "Old"+fieldPrefix, "Old"+fieldRank)
	if !ok {
		return entry, false
	}
	read := func(field string, check func(string) error) string {
		value := o.Field(field)
		text, isText := value.Text()
		if !isText {
			ok = false
			return ""
		}
		if trimmed := strings.TrimSpace(text); trimmed != text && trimmed != "" {
			value.Forgive("spaces around a name", configfile.RejectsFile)
			text = trimmed
		}
		if err := check(text); err != nil {
			value.Errorf("%s is %.80q, but %v", field, text, err)
			ok = false
		}
		return text
	}
	entry.Replaces = read(fieldType, checkType)
	entry.Resource, entry.Prefix = read(fieldResource, checkResource), read(fieldPrefix, checkPrefix)
	if rank := o.Field(fieldRank); !rank.Absent() && !rank.Is("") {
		key := read(fieldRank, func(key string) error { return checkAnnotation(key, entry.Resource) })
		if entry.Replaces == ranked {
			entry.RankAnnotation = key
		} else if ok {
			rank.Notef("%s has an effect only for %s", fieldRank, ranked)
		}
	}
	return entry, ok
}

func matches(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }

func checkType(name string) error {
	if !slices.Contains([]string{ranked, "Ascend310", "Ascend310P"}, name) {
		return errors.New("it must be Ascend910, Ascend310 or Ascend310P")
	}
	return nil
}

// checkResource adds kubelet's rules for an extended resource to those of the Ascend Device Plugin.
func checkResource(name string) error {
	const quota = "requests." // what a ResourceQuota puts before the name
	switch {
	case !matches(`^[A-Za-z][A-Za-z0-9./]{8,30}[A-Za-z0-9]$`, name):
		return errors.New("it must be 10 to 32 letters, digits, dots and slashes, from a letter to a letter or digit")
	case !strings.Contains(name, "/") || len(validation.IsQualifiedName(quota+name)) > 0:
		return errors.New("kubelet takes only a domain in lower case, one slash and a name, such as example.com/npu")
	case strings.Contains(name, "kubernetes.io/") || strings.HasPrefix(name, quota):
		return errors.New("Kubernetes keeps that domain for itself") //nolint:staticcheck // a name
	}
	return nil
}

func checkPrefix(prefix string) error {
	switch {
	case !matches(`^[A-Za-z][A-Za-z0-9-]{1,15}$`, prefix):
		return errors.New("it must be 2 to 16 letters, digits and dashes, and begin with a letter")
	case matches(`(?i)^Ascend(910|310P?)-\d+$`, prefix):
		return errors.New("a chip would then have the name of another: end it with a dash")
	}
	return nil
}

func checkAnnotation(key, resource string) error {
	switch {
	case !matches(`^[A-Za-z][A-Za-z0-9./-]{8,61}[A-Za-z0-9]$`, key):
		return errors.New("it must be 10 to 63 letters, digits, dots, slashes and dashes, from a letter to a letter or digit")
	case len(validation.IsQualifiedName(strings.ToLower(key))) > 0:
		return errors.New("the API server takes only a name, or a domain, one slash and a name, such as example.com/ranks")
	case slices.Contains([]string{resource, "huawei.com/AscendReal", "huawei.com/kltDev", "predicate-time"}, key):
		return errors.New("that annotation has another use")
	}
	return nil
}
