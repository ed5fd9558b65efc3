package doctor

import (
	"fmt"
	"strings"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/devicenames"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// named gives the inventory as the detector would name it.
func (e *exam) named(inventory *pb.Inventory) *pb.Inventory {
	custom, _ := devicenames.Compile(e.read(configfile.NamesName)) // checkNamesFile tells what is wrong
	return product.Naming{Custom: custom, MixedInsert: e.MixedInsert}.Apply(inventory)
}

func (e *exam) checkNamesFile() {
	if src := e.read(configfile.NamesName); !src.Missing() && e.examines(role.Detector) {
		custom, problems := devicenames.Compile(src)
		each := pick.Each(custom, func(c product.Custom) string {
			return fmt.Sprintf("%s-0 is %s0 of %s", c.Replaces, c.Prefix, c.Resource)
		})
		e.judgeFile("device-names", either(strings.Join(each, "; "), "no chip is renamed")(len(each) > 0), problems)
	}
}

func (e *exam) checkMixedInsert(inventory *pb.Inventory) {
	const name = "mixed-insert"
	if !e.MixedInsert {
		return
	}
	if !inventory.GetMixedInsert() {
		e.skip(name, "it has an effect only on 310P")
		return
	}
	var others []string
	for _, c := range inventory.GetChips() {
		if c.GetResource() == "" {
			others = append(others, fmt.Sprintf("%s (%s)", c.GetName(), either(c.GetProductType(), "the driver does not tell its card")(c.GetProductType() != "")))
		}
	}
	if len(others) == 0 {
		e.pass(name, "each chip has the resource of its card")
		return
	}
	e.add(name, Warning, "offered as "+inventory.GetResource()+": "+strings.Join(others, ", "),
		"ask for them by that resource: only Atlas 300I Pro, 300V and 300V Pro have their own")
}
