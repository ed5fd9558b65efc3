package policy

import (
	"math"
	"strconv"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file reads what only the tables of MindCluster 5.0 hold.

// linkDownWord stands for [npu.CodeLinkDown] in the network lists.
const linkDownWord = "Disconnected"

// legacyLists gives the lists that later releases lack. One with no level is not used.
func legacyLists() []codeList {
	return []codeList{
		{name: "RecoverRestartBusinessCodes", level: pb.Level_LEVEL_RESTART_BUSINESS},
		{name: "LargeModelNotHandleFaultCodes"},
		{name: "LargeModelPreSeparateNPUCodes"},
		{name: "LargeModelSeparateNPUCodes"},
	}
}

// decimalCode reads a driver's code in decimal. It has ten digits, which no code in hex has.
func decimalCode(v configfile.Value) (npu.Code, bool) {
	const leastOfTenDigits = 1_000_000_000
	written, _ := v.Bare()
	n, err := strconv.ParseUint(written, 10, 64)
	return npu.Code(n), err == nil && n >= leastOfTenDigits && n <= math.MaxUint32
}

// inDecimal reports whether the table is written in decimal throughout. One such number among hex codes is a slip.
func inDecimal(lists []codeList) bool {
	found := false
	for _, list := range lists {
		for _, item := range list.items {
			if _, ok := decimalCode(item); ok {
				found = true
			} else if !list.networkOnly {
				return false
			}
		}
	}
	return found
}
