// Package occasion says when plugins run.
package occasion

import pb "github.com/npuguard/npuguard/proto/npuguard/v1"

// HookName returns the name by which the plugin file knows a hook, such as "PreReset".
func HookName(h pb.Hook) string {
	return map[pb.Hook]string{pb.Hook_HOOK_PRE_RESET: "PreReset", pb.Hook_HOOK_CUSTOM_RESET: "CustomReset", pb.Hook_HOOK_AFTER_RESET: "AfterReset"}[h]
}
