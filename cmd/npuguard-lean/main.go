// Command npuguard-lean runs the services that need little, in less memory than npuguard would, and with fewer wake-ups.
// npuguard starts it if it lies beside it.
package main

import (
	"os"

	"github.com/npuguard/npuguard/internal/cli/serve"
)

func main() { os.Exit(serve.LeanMain(os.Args[1:])) }
