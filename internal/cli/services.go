package cli

import (
	"slices"

	"github.com/npuguard/npuguard/internal/cli/serve"
)

// services lists them in the order of the help. The bus is first.
func services() []serve.Service {
	return slices.Concat([]serve.Service{busService()}, serve.Lean(), []serve.Service{allocatorService(), cmwriterService()})
}
