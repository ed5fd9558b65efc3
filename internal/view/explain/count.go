package explain

import "github.com/npuguard/npuguard/internal/view/term"

func chipCount(p *term.Printer, n int) string { return p.N(n, "%d chip", "%d chips", n) }

func nodeCount(p *term.Printer, n int) string { return p.N(n, "%d node", "%d nodes", n) }

func codeCount(p *term.Printer, n int) string { return p.N(n, "%d code", "%d codes", n) }

func productCount(p *term.Printer, n int, product string) string {
	if product == "" {
		return chipCount(p, n)
	}
	return p.N(n, "%d %s chip", "%d %s chips", n, product)
}

// chipsOnNodes leaves out the nodes if there is only one.
func chipsOnNodes(p *term.Printer, chips, nodes int) string {
	if nodes > 1 {
		return p.F("%s on %d nodes", chipCount(p, chips), nodes)
	}
	return chipCount(p, chips)
}
