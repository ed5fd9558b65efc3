package policy

import (
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxNearest is how many codes a warning offers. A lost digit often leaves several as near.
const maxNearest = 3

// codeCheck warns of the codes in rules that the table lacks. Such a rule applies, but with a mistyped code it never fires.
type codeCheck struct {
	table  *pb.CodeTable // nil if there is none to check against
	warned int
}

func (c *codeCheck) check(id eventID) {
	_, listed := pick.Search(c.table.GetEntries(), (*pb.CodeTable_Entry).GetCode, id.code)
	code := npu.Code(id.code)
	switch {
	case c.table == nil:
		checkLength(id.at)
	case listed, code.Outage(), code == npu.CodeHang: // these have a meaning without the table, and old tables lack them
	case c.warned >= configfile.MaxProblems: // it is only counted, so the search is spared
		id.at.Warnf("%s is not in %s", code, configfile.TableName)
	default:
		c.warned++
		id.at.Warnf("%s is not in %s, so this rule may never fire for it: the nearest there is %s",
			code, configfile.TableName, strings.Join(nearest(code, c.table), " or "))
	}
}

// nearest gives the table's codes that are the fewest slips of the finger away.
func nearest(code npu.Code, table *pb.CodeTable) (codes []string) {
	least := 0
	for _, e := range table.GetEntries() {
		other := npu.Code(e.GetCode()).String()
		switch distance := levenshtein.ComputeDistance(code.String(), other); {
		case codes == nil || distance < least:
			codes, least = []string{other}, distance
		case distance == least && len(codes) < maxNearest:
			codes = append(codes, other)
		}
	}
	return codes
}
