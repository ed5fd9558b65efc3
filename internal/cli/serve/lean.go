package serve

import (
	"os"

	"github.com/spf13/cobra"
)

// Lean lists the services that need neither nats-server nor a Kubernetes client.
func Lean() []Service {
	return []Service{detectorService(), upgraderService(), resetterService(), hookrunnerService()}
}

// LeanMain is all of npuguard-lean. npuguard has already translated and checked its arguments.
func LeanMain(args []string) int {
	_ = os.WriteFile("/proc/self/comm", []byte("npuguard"), 0) // or ps shows the number of a descriptor
	root := Root()
	root.Short = "The smaller program in which npuguard runs four of its services"
	root.AddGroup(&cobra.Group{ID: Group, Title: "Started by npuguard:"})
	root.AddCommand(DriverWorker())
	for _, s := range Lean() {
		root.AddCommand(s.Command())
	}
	root.SetArgs(args)
	status, _ := Main(root.ExecuteContext) // it has printed the error
	return status
}
