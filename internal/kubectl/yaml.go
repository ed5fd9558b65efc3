package kubectl

import (
	"bytes"
	"cmp"

	"go.yaml.in/yaml/v3"

	"github.com/npuguard/npuguard/internal/view/term"
)

// yamlOf lays the view's JSON out as YAML. Each text keeps its double quotes, within which a control character
// can be escaped, and no parser takes a code such as 80E18005 for a number.
func yamlOf(view any) ([]byte, error) {
	var (
		text     bytes.Buffer
		document yaml.Node
	)
	if err := term.JSON(&text, view, ""); err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal(text.Bytes(), &document); err != nil {
		return nil, err
	}
	unfold(&document)
	text.Reset()
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(&document), encoder.Close())
	return term.Escape(text.Bytes()), err
}

// unfold drops JSON's brackets, and the quotes of the keys, which are our own words.
func unfold(n *yaml.Node) {
	n.Style &^= yaml.FlowStyle
	for i, child := range n.Content {
		if unfold(child); n.Kind == yaml.MappingNode && i%2 == 0 {
			child.Style = 0
		}
	}
}
