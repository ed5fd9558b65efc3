package validate

import (
	"cmp"
	"strings"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
)

type customNameView struct {
	Type           string `json:"resourceType"`
	Resource       string `json:"resource"`
	Prefix         string `json:"prefix"`
	RankAnnotation string `json:"rankAnnotation,omitempty"`
}

func customNames(entries []product.Custom) []customNameView {
	return pick.Each(entries, func(c product.Custom) customNameView {
		return customNameView{c.Replaces, c.Resource, c.Prefix, c.RankAnnotation}
	})
}

func (v customNameView) row() string {
	return strings.Join([]string{v.Type, v.Resource, v.Prefix + "0", cmp.Or(v.RankAnnotation, "-")}, "\t")
}
