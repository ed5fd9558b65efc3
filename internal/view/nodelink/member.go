package nodelink

import "github.com/npuguard/npuguard/internal/view/history"

// Member implements [history.Fleet].
func (h Hub) Member(node string) history.Journal { return Hub{h.Client, node} }
