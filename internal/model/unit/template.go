package unit

import (
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Template is a size of vNPU.
type Template struct {
	Name   string // the driver's
	Cores  int
	Suffix string // in the names of the resource and of each vNPU
}

// Templates lists those of a product; none if its chips cannot be split.
func Templates(product pb.Product) []Template {
	large := []Template{
		{"vir05_1c_16g", 5, "5c.1cpu.16g"}, {"vir06_1c_16g", 6, "6c.1cpu.16g"},
		{"vir10_3c_32g", 10, "10c.3cpu.32g"}, {"vir12_3c_32g", 12, "12c.3cpu.32g"},
	}
	switch product {
	case pb.Product_PRODUCT_310P, pb.Product_PRODUCT_300I_DUO:
		return []Template{
			{"vir01", 1, "1c"}, {"vir02", 2, "2c"}, {"vir02_1c", 2, "2c.1cpu"}, {"vir04", 4, "4c"}, {"vir04_3c", 4, "4c.3cpu"},
			{"vir04_3c_ndvpp", 4, "4c.3cpu.ndvpp"}, {"vir04_4c_dvpp", 4, "4c.4cpu.dvpp"},
		}
	case pb.Product_PRODUCT_910:
		return []Template{{"vir02", 2, "2c"}, {"vir04", 4, "4c"}, {"vir08", 8, "8c"}, {"vir16", 16, "16c"}}
	case pb.Product_PRODUCT_A2:
		return append(large, []Template{
			{"vir03_1c_8g", 3, "3c.1cpu.8g"}, {"vir05_1c_8g", 5, "5c.1cpu.8g"}, {"vir10_3c_16g", 10, "10c.3cpu.16g"},
			{"vir10_3c_16g_nm", 10, "10c.3cpu.16g.ndvpp"}, {"vir10_4c_16g_m", 10, "10c.4cpu.16g.dvpp"},
		}...)
	case pb.Product_PRODUCT_A3:
		return large
	default:
		return nil
	}
}

// FindTemplate looks one of a product's templates up by the driver's name.
func FindTemplate(product pb.Product, name string) (_ Template, found bool) {
	t := pick.First(Templates(product), func(t Template) bool { return t.Name == name })
	return t, t != Template{}
}
