package deviceinfo

import (
	"slices"
	"strings"
)

// LeftoverLabel reports whether a Node's label is one by which Huawei's plugin has a person return chips to service.
func LeftoverLabel(key string) bool {
	return key == "huawei.com/Ascend910-Recover" || key == "huawei.com/Ascend910-NetworkRecover"
}

// LeftoverAnnotation reports whether a Node's annotation is a list of chips that Huawei's plugin kept there before
// it had a ConfigMap. Nothing updates it, and an old scheduler would still go by it.
func LeftoverAnnotation(key string) bool {
	name, huaweis := strings.CutPrefix(key, "huawei.com/")
	kind, rest, _ := strings.Cut(name, "-")
	if !huaweis || !slices.Contains([]string{"Ascend910", "Ascend310", "Ascend310P", "npu"}, kind) {
		return false
	}
	afterCores := strings.TrimLeft(rest, "0123456789")
	vnpu := afterCores != rest && (afterCores == "c" || strings.HasPrefix(afterCores, "c.")) // such as 4c.3cpu
	return vnpu || name == "npu-core" || slices.Contains([]string{kind, kind + suffixUnhealthy, kind + suffixNetwork}, name)
}
