package simulator

import "github.com/npuguard/npuguard/internal/driver/call"

// productType names a chip's card. Only the 310 family's driver does, and the 310P node has cards of three kinds.
func (s *Simulator) productType(c *chip) call.Result {
	kinds := map[Hardware][]string{
		Ascend310:  {"Atlas 300I Model 3000"},
		Ascend310B: {"Atlas 200I A2"},
		Ascend310P: {"Atlas 300V Pro", "Atlas 300V", "Atlas 300I Pro"},
		Duo:        {"Atlas 300I Duo"},
	}[s.config.Hardware]
	if len(kinds) == 0 {
		return failed(call.Unsupported)
	}
	return call.Result{Text: kinds[c.slot%len(kinds)]}
}
