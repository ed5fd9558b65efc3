package cli

import "github.com/spf13/pflag"

// jobFlags is what jobs are to get beside their chips.
type jobFlags struct {
	volcano, slowNode bool
	filesDir          string
	softRoot          string
}

func bindJobFlags(flags *pflag.FlagSet) *jobFlags {
	f := &jobFlags{}
	flags.BoolVar(&f.volcano, "volcano", false, "give each pod the chips that the Volcano scheduler chose; also written -volcanoType")
	flags.StringVar(&f.filesDir, "job-files-dir", "/user", "with --volcano, keep each job's reset.json and profilingSwitch under this `directory`; empty for none")
	flags.BoolVar(&f.slowNode, "slow-node", false, "give containers the variables in the ConfigMap kube-system/steptime-dtpgroup; also written -enableSlowNode")
	flags.StringVar(&f.softRoot, "soft-share-root", "/", "`directory` under which the allocator sees the host's /etc/enpu and --soft-share-dir")
	return f
}
