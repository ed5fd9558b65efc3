// Package policyhash names a policy by what it does, so that nodes can be compared.
package policyhash

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// digits is the length of a hash, in lower-case hex.
const digits = 12

// Of names the levels of the codes, the rules, and the switches' table, which may be nil. It is empty for no policy.
//
// Order, spelling and how codes are grouped into rules do not count. Nodes of different versions are compared by it,
// so what is hashed here never changes: a new setting adds a line, and only where it is set.
func Of(policy *pb.Policy, switches *pb.SwitchTable) string {
	if policy == nil {
		return ""
	}
	// The table is in order already. It is long, and a fleet hashes one for each node, so it is not written as text.
	entries := policy.GetTable().GetEntries()
	data := binary.AppendUvarint(make([]byte, 0, 8*len(entries)), uint64(len(entries)))
	for _, e := range entries {
		data = binary.AppendVarint(binary.AppendUvarint(data, e.GetCode()), int64(e.GetLevel()))
	}
	lines := ruleLines(policy.GetRules())
	slices.Sort(lines)
	for _, line := range lines {
		data = append(data, line...)
	}
	for _, code := range slices.Sorted(maps.Keys(switches.GetLevels())) {
		data = fmt.Appendf(data, "switch %s %d\n", code, switches.GetLevels()[code])
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:digits/2])
}

func ruleLines(rules *pb.Rules) []string {
	lines := []string{fmt.Sprintf("autofill %d\n", rules.GetAutofillReleaseSeconds())}
	for _, r := range rules.GetFrequency() {
		for _, code := range r.GetCodes() {
			// A back-off of 1 is none.
			lines = append(lines, fmt.Sprintf("frequency %X %d %d %d %d %d %g %d\n", code, r.GetWindowSeconds(), r.GetTimes(), r.GetLevel(),
				r.GetReleaseSeconds(), r.GetProbationSeconds(), max(r.GetReleaseBackoff(), 1), r.GetMaxReleases()))
		}
	}
	for _, r := range rules.GetDuration() {
		for _, code := range r.GetCodes() {
			lines = append(lines, fmt.Sprintf("duration %X %d %d %d\n", code, r.GetFaultTimeoutSeconds(), r.GetRecoverTimeoutSeconds(), r.GetLevel()))
		}
	}
	return lines
}
