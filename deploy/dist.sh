#!/usr/bin/env bash
# Builds the release archives, the chart and their checksums: dist.sh VERSION DIRECTORY
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1
mkdir -p "$2"
dist=$(cd "$2" && pwd)
if ! [[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
  echo "'$version' is not a version: tag the commit, or run make dist VERSION=v1.2.3" >&2
  exit 1
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
files=()
for target in amd64:x86_64 arm64:aarch64; do
  name=npuguard-$version-linux-${target%:*}
  compiler=${target#*:}-linux-gnu-gcc
  [ "${target%:*}" != "$(go env GOHOSTARCH)" ] || compiler=$(go env CC)
  CGO_ENABLED=1 GOARCH=${target%:*} CC=$compiler go build -o "$stage/$name/bin/" \
    -ldflags "-s -w -X github.com/npuguard/npuguard/internal/host/version.release=$version" ./cmd/...
  git ls-files -z LICENSE '*.md' docs deploy examples proto | xargs -0 cp --parents -t "$stage/$name"
  tar -C "$stage" --owner=0 --group=0 --sort=name -czf "$dist/$name.tar.gz" "$name"
  files+=("$name.tar.gz")
done

helm package deploy/chart --version "${version#v}" --app-version "${version#v}" --destination "$dist"
cd "$dist"
sha256sum "${files[@]}" "npuguard-${version#v}.tgz" >SHA256SUMS
