package npuguardv1

import "strings"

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
	for l := Level_LEVEL_UNSPECIFIED; l <= Level_LEVEL_MANUALLY_SEPARATE_NPU; l++ {
		if strings.EqualFold(label, l.Label()) {
			return l, true
		}
	}
	return Level_LEVEL_UNSPECIFIED, false
}

// Restartable reports whether x is one of the four levels that a hot reset may cure.
func (x Level) Restartable() bool {
	return x >= Level_LEVEL_RESTART_REQUEST && x <= Level_LEVEL_RESTART_NPU
}
