package nodelink

import (
	"context"

	"github.com/npuguard/npuguard/internal/view/history"
)

var _ history.Fleet = Hub{}

// Recorded implements [history.Fleet].
func (h Hub) Recorded(ctx context.Context) (map[string]bool, error) { return h.Client.Recorded(ctx) }

// Member implements [history.Fleet].
func (h Hub) Member(node string) history.Journal { return Hub{Client: h.Client, Name: node} }
