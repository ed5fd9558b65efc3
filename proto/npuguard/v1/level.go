package npuguardv1

import (
	"cmp"
	"slices"
	"strings"
)

// Levels lists the levels, mildest first. This is their only order: a later one may go between two others.
func Levels() []Level {
	return []Level{
		Level_LEVEL_UNSPECIFIED, Level_LEVEL_NOT_HANDLE_FAULT, Level_LEVEL_SUB_HEALTH_FAULT,
		Level_LEVEL_RESTART_REQUEST, Level_LEVEL_RESTART_BUSINESS, Level_LEVEL_FREE_RESTART_NPU, Level_LEVEL_RESTART_NPU,
		Level_LEVEL_PRE_SEPARATE_NPU, Level_LEVEL_SEPARATE_NPU, Level_LEVEL_MANUALLY_SEPARATE_NPU,
	}
}

// CodeLevels lists those that the code table can give, mildest first.
func CodeLevels() []Level {
	return slices.DeleteFunc(Levels()[1:], func(l Level) bool { return l == Level_LEVEL_MANUALLY_SEPARATE_NPU })
}

// compareIn orders two values by their places in a list. One that is not in it comes last: as uint, -1 is the greatest.
func compareIn[E comparable](order []E, x, y E) int {
	return cmp.Compare(uint(slices.Index(order, x)), uint(slices.Index(order, y)))
}

// Compare is positive if x is worse than y, and negative if it is milder. A level of a later version counts as the worst.
func (x Level) Compare(y Level) int { return compareIn(Levels(), x, y) }

// AtLeast reports whether x is as bad as y, or worse.
func (x Level) AtLeast(y Level) bool { return x.Compare(y) >= 0 }

// Compare is [Level.Compare] for severities.
func (x Severity) Compare(y Severity) int {
	return compareIn([]Severity{
		Severity_SEVERITY_UNSPECIFIED, Severity_SEVERITY_HINT, Severity_SEVERITY_MINOR, Severity_SEVERITY_MAJOR, Severity_SEVERITY_CRITICAL,
	}, x, y)
}

// Worse returns the worse of two levels or severities.
func Worse[E interface{ Compare(E) int }](x, y E) E {
	if y.Compare(x) > 0 {
		return y
	}
	return x
}

// Label is the level's name in configuration files and in the ConfigMap, such as "RestartNPU".
func (x Level) Label() string {
	switch x {
	case Level_LEVEL_UNSPECIFIED:
		return "NormalNPU"
	case Level_LEVEL_NOT_HANDLE_FAULT:
		return "NotHandleFault"
	case Level_LEVEL_SUB_HEALTH_FAULT:
		return "SubHealthFault"
	case Level_LEVEL_RESTART_REQUEST:
		return "RestartRequest"
	case Level_LEVEL_RESTART_BUSINESS:
		return "RestartBusiness"
	case Level_LEVEL_FREE_RESTART_NPU:
		return "FreeRestartNPU"
	case Level_LEVEL_RESTART_NPU:
		return "RestartNPU"
	case Level_LEVEL_PRE_SEPARATE_NPU:
		return "PreSeparateNPU"
	case Level_LEVEL_SEPARATE_NPU:
		return "SeparateNPU"
	case Level_LEVEL_MANUALLY_SEPARATE_NPU:
		return "ManuallySeparateNPU"
	}
	return x.String()
}

// ParseLevel is the inverse of [Level.Label], in any letter case. It also knows
// "ManuallySeparate", the short form that some old ConfigMaps hold.
func ParseLevel(label string) (Level, bool) {
	label = strings.TrimSpace(label)
	if strings.EqualFold(label, "ManuallySeparate") {
		return Level_LEVEL_MANUALLY_SEPARATE_NPU, true
	}
	for _, l := range Levels() {
		if strings.EqualFold(label, l.Label()) {
			return l, true
		}
	}
	return Level_LEVEL_UNSPECIFIED, false
}

// Restartable reports whether x is one of the four levels that a hot reset may cure.
func (x Level) Restartable() bool {
	return x.AtLeast(Level_LEVEL_RESTART_REQUEST) && Level_LEVEL_RESTART_NPU.AtLeast(x)
}
