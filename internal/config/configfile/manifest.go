package configfile

import (
	"regexp"
	"slices"

	"github.com/tailscale/hujson"
)

const manifestInPlace = "this is a Kubernetes manifest, not the file itself: apply it and mount the ConfigMap, " +
	"or save here only the text under this file's key in its data"

// looksLikeManifest tells a manifest among texts that are not JSON.
func looksLikeManifest(text []byte) bool {
	return regexp.MustCompile(`(?m)^[\s-]*(apiVersion|kind)\s*:`).Match(text)
}

// isManifest tells a manifest in JSON, as `kubectl get -o json` prints it.
func (v Value) isManifest() bool {
	object, ok := v.node.Value.(*hujson.Object)
	return ok && slices.ContainsFunc(object.Members, func(m hujson.ObjectMember) bool {
		kind, _ := m.Value.Value.(hujson.Literal)
		return m.Name.Value.(hujson.Literal).String() == "kind" && slices.Contains([]string{"ConfigMap", "ConfigMapList", "List"}, kind.String())
	})
}
