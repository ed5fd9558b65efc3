#!/usr/bin/env bash
# Installs what "make test-cluster" needs, on Debian 12, as root. It does nothing the second time.
#
# Debian's packages go on the system. Kubernetes, Helm, containerd and two base images go in the user's cache.
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/npuguard/cluster-1.34
packages=(buildah busybox-static containernetworking-plugins iproute2 iptables mmdebstrap openssl runc util-linux)

installed() { [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }

missing=()
for package in "${packages[@]}"; do
	installed "$package" || missing+=("$package")
done
if ((${#missing[@]})); then
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}"
fi

mkdir -p "$cache"
if [[ ! -e $cache/tools/complete ]]; then
	rm -rf "$cache/tools"
	# 1.34 is pinned because later kubelets refuse cgroup v1.
	micromamba create --yes --quiet --prefix "$cache/tools" --override-channels --channel conda-forge \
		kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 kubernetes-helm=4 etcd
	touch "$cache/tools/complete"
fi

# CDI needs containerd 1.7, which came with Debian 13. That build also runs on Debian 12.
if [[ ! -e $cache/containerd ]]; then
	apt-get update -qq
	# shellcheck disable=SC2016 # apt fills it in
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	rm -rf --one-file-system "$cache/containerd.partial"
	mmdebstrap --quiet --variant=extract --include=containerd --format=directory trixie "$cache/containerd.partial" "${mirror:?no apt source is Debian itself}"
	mkdir "$cache/containerd.partial/only"
	mv "$cache"/containerd.partial/usr/bin/{containerd,containerd-shim-runc-v2,ctr} "$cache/containerd.partial/only"
	mv "$cache/containerd.partial/only" "$cache/containerd"
	rm -rf --one-file-system "$cache/containerd.partial"
fi

# These stand in for the Containerfile's two base images, so that no image registry is needed. The
# cluster has no network either, so they already hold the packages that a build would fetch.
sources=/etc/apt/sources.list.d/debian.sources
[[ -e $sources ]] || sources=/etc/apt/sources.list
bootstrap() {
	[[ -e $cache/$1.tar ]] && return
	mmdebstrap --quiet --variant=essential --include="$2" --format=tar \
		--dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt='path-exclude=/usr/share/man/*' \
		bookworm "$cache/$1.partial" "$sources"
	mv "$cache/$1.partial" "$cache/$1.tar"
}
bootstrap build gcc,libc6-dev
bootstrap runtime ca-certificates,dmidecode,mawk,mount,procps,systemd
