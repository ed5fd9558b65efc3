#!/usr/bin/env bash
# Runs the cluster tests in cgroups and namespaces of their own, and removes all of it afterwards.
# Arguments go to the test binary, such as -test.run=Takeover.
set -euo pipefail

die() {
	echo "test-cluster: $*" >&2
	exit 1
}

cd "$(dirname "$0")"
export CLUSTER_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/npuguard/cluster-1.34
((EUID == 0)) || die "kubelet needs root"
[[ -e $CLUSTER_CACHE/runtime.tar && -e $CLUSTER_CACHE/containerd ]] || die "run $PWD/install.sh first"
findmnt --types cgroup --options memory >/dev/null || die "this needs a machine with cgroup v1"

CLUSTER_DIR=$(mktemp -d /tmp/npuguard-cluster.XXXXXX)
GOROOT=$(go env GOROOT) GOCACHE=$(go env GOCACHE) GOMODCACHE=$(go env GOMODCACHE)
export CLUSTER_DIR GOROOT GOCACHE GOMODCACHE
cgroups=()
namespaces=

clean_up() {
	if [[ -n $namespaces ]]; then
		# That ends their first process, and with it every process, mount and link.
		kill -KILL "$namespaces" 2>/dev/null || true
		wait "$namespaces" 2>/dev/null || true
	fi
	local cgroup deadline=$((SECONDS + 60))
	for cgroup in "${cgroups[@]}"; do
		until find "$cgroup" -depth -type d -delete 2>/dev/null; do
			((SECONDS < deadline)) || die "cannot remove $cgroup"
			sleep 0.1
		done
	done
	if [[ -n ${NPUGUARD_CLUSTER_LOGS:-} && -d $CLUSTER_DIR/log ]]; then
		cp -rT "$CLUSTER_DIR/log" "$NPUGUARD_CLUSTER_LOGS" || true
	fi
	rm -rf --one-file-system "$CLUSTER_DIR"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP

# There is no network inside, and this also fetches every module that the image's build needs.
go list -deps ../../cmd/... >/dev/null
go test -c -tags cluster -o "$CLUSTER_DIR/cluster.test" .

while IFS=: read -r _ controllers path; do
	if [[ -n $controllers ]]; then kind=(--types cgroup --options "$controllers"); else kind=(--types cgroup2); fi
	hierarchy=$(findmnt --noheadings --first-only --output TARGET "${kind[@]}") || continue
	cgroup=$hierarchy${path%/}/${CLUSTER_DIR##*/}
	mkdir "$cgroup"
	cgroups+=("$cgroup")
	if [[ $controllers == *cpuset* ]]; then
		cat "$cgroup/../cpuset.cpus" >"$cgroup/cpuset.cpus"
		cat "$cgroup/../cpuset.mems" >"$cgroup/cpuset.mems"
	fi
done </proc/self/cgroup

(
	for cgroup in "${cgroups[@]}"; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
	exec setpriv --pdeathsig KILL \
		unshare --net --mount --pid --ipc --uts --cgroup --propagation private --mount-proc --fork --kill-child ./inside.sh "$@"
) &
namespaces=$!
status=0
wait "$namespaces" || status=$?
namespaces=
((status == 0))
