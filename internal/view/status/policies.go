package status

import (
	"cmp"
	"slices"
)

// PolicyUse is how many nodes have one policy in force.
type PolicyUse struct {
	Hash  string `json:"hash"`
	Nodes int    `json:"nodes"`
}

// policiesOf counts a silent node by what it last had. The most common comes first.
func policiesOf(nodes []Member) []PolicyUse {
	counts := map[string]int{}
	for _, n := range nodes {
		if n.PolicyHash != "" {
			counts[n.PolicyHash]++
		}
	}
	uses := make([]PolicyUse, 0, len(counts))
	for hash, count := range counts {
		uses = append(uses, PolicyUse{hash, count})
	}
	slices.SortFunc(uses, func(a, b PolicyUse) int { return cmp.Or(cmp.Compare(b.Nodes, a.Nodes), cmp.Compare(a.Hash, b.Hash)) })
	return uses
}
