package policy

import (
	"strings"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// readCode reads a fault code. digits is the length of its spelling if that begins with a zero, else 0.
func readCode(v configfile.Value) (code npu.Code, digits uint32, ok bool) {
	// 81078603 and even 80E18005 are JSON numbers, and mean the code that they spell.
	written, bare := v.Bare()
	if !bare {
		if written, ok = v.Text(); !ok {
			return 0, 0, false
		}
	}
	code, err := npu.ParseCode(written)
	if err != nil {
		v.Errorf("%v", err)
		return 0, 0, false
	}
	trimmed := strings.TrimSpace(written)
	hex := strings.TrimPrefix(strings.ToLower(trimmed), "0x")
	switch {
	case bare && len(hex) != 8 && len(hex) != 9:
		// A driver's code in decimal has ten digits.
		v.Errorf("%.40s could be decimal or hex: write a fault code in hex and in quotes, such as \"80E18005\"", written)
		return 0, 0, false
	case bare:
		v.Forgive("a code without quotes", configfile.RejectsFile)
	case trimmed != written:
		v.Forgive("spaces around a code", configfile.MissesCode)
	case len(hex) != len(trimmed):
		v.Forgive("0x before a code", configfile.MissesCode)
	}
	if hex[0] == '0' {
		const digitsOfUint64 = 16
		digits = uint32(min(len(hex), digitsOfUint64))
	}
	return code, digits, true
}

// checkLength warns of a code that has lost a digit, or is in decimal, where no table can tell.
func checkLength(v configfile.Value) {
	const tooFew, tooMany = 7, 10
	hex := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(v.Spelling())), "0x")
	if len(hex) == tooFew || len(hex) == tooMany {
		v.Warnf("%s has %d digits, and Huawei's codes have 8 or 9 in hex: it may never be reported", strings.ToUpper(hex), len(hex))
	}
}
