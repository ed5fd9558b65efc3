package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/switchtable"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// cutSwitchCodes takes the codes of switch faults out of the arguments. One without its brackets is known by its last part.
func cutSwitchCodes(args []string) (codes []switches.Code, rest string, err error) {
	rest = strings.Join(args, " ")
	pattern := regexp.MustCompile(`(?i)\[[^\]]*\]?|0x\w+,\w+,(cpu|npu|l2|na)\b(,na\b)?`)
	for _, text := range pattern.FindAllString(rest, -1) {
		code, err := switches.ParseCode(text)
		if err != nil {
			return nil, "", err
		}
		codes = append(codes, code)
	}
	return codes, pattern.ReplaceAllString(rest, " "), nil
}

func describeSwitchCodes(warnings io.Writer, l words.Lang, dir string, codes []switches.Code) ([]explain.Code, []*pb.Problem) {
	if len(codes) == 0 {
		return nil, nil
	}
	src := configfile.Read(filepath.Join(dir, configfile.SwitchName))
	if src.Missing() {
		fmt.Fprintln(warnings, l.F(noLevels, words.Safe(dir), configfile.SwitchName))
	}
	table, problems := switchtable.Compile(src, nil)
	return pick.Each(codes, func(code switches.Code) explain.Code { return explain.DescribeSwitch(l, code, table) }), problems
}
