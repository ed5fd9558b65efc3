// Command npuguard looks after the Huawei Ascend NPUs of a node.
package main

import (
	"os"

	"github.com/npuguard/npuguard/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], nil)) }
