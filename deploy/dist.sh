#!/usr/bin/env bash
# Builds the release archives, the chart and their checksums: dist.sh VERSION DIRECTORY [BASE_URL]
# With the URL under which the archives will be found, it also writes the kubectl plugin's manifest for Krew.
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1
mkdir -p "$2"
dist=$(cd "$2" && pwd)
if ! [[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
  echo "'$version' is not a version: tag the commit, or run make dist VERSION=v1.2.3" >&2
  exit 1
fi
base=${3:-}
if [ -n "$base" ] && ! [[ $base =~ ^https?://[][A-Za-z0-9._~:/%+@-]+$ ]]; then
  echo "'$base' is not the URL of a folder: give one such as BASE_URL=https://example.com/npuguard/$version" >&2
  exit 1
fi
stamp="-s -w -X github.com/npuguard/npuguard/internal/host/version.release=$version"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
files=()
for target in amd64:x86_64 arm64:aarch64; do
  name=npuguard-$version-linux-${target%:*}
  compiler=${target#*:}-linux-gnu-gcc
  [ "${target%:*}" != "$(go env GOHOSTARCH)" ] || compiler=$(go env CC)
  CGO_ENABLED=1 GOARCH=${target%:*} CC=$compiler go build -o "$stage/$name/bin/" -ldflags "$stamp" ./cmd/npuguard...
  git ls-files -z LICENSE '*.md' docs deploy examples proto | xargs -0 cp --parents -t "$stage/$name"
  tar -C "$stage" --owner=0 --group=0 --sort=name -czf "$dist/$name.tar.gz" "$name"
  files+=("$name.tar.gz")
done

sed "s/^  version: .*/  version: $version/" deploy/krew.yaml >"$stage/npuguard.yaml"
for os in linux darwin windows; do
  for arch in amd64 arm64; do
    name=kubectl-npuguard-$version-$os-$arch
    program=kubectl-npuguard$(GOOS=$os GOARCH=$arch go env GOEXE)
    CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -o "$stage/$name/$program" -ldflags "$stamp" ./cmd/kubectl-npuguard
    cp LICENSE "$stage/$name"
    tar -C "$stage/$name" --owner=0 --group=0 -czf "$dist/$name.tar.gz" LICENSE "$program"
    files+=("$name.tar.gz")
    cat >>"$stage/npuguard.yaml" <<END
    - selector:
        matchLabels: {os: $os, arch: $arch}
      uri: "${base%/}/$name.tar.gz"
      sha256: "$(sha256sum <"$dist/$name.tar.gz" | cut -d' ' -f1)"
      bin: $program
END
  done
done
rm -f "$dist/npuguard.yaml" # an earlier one has other checksums
if [ -n "$base" ]; then
  grep -v '^#' "$stage/npuguard.yaml" >"$dist/npuguard.yaml"
  files+=(npuguard.yaml)
else
  echo "Krew's manifest was not written: it needs BASE_URL, where the archives will be" >&2
fi

helm package deploy/chart --version "${version#v}" --app-version "${version#v}" --destination "$dist"
cd "$dist"
sha256sum "${files[@]}" "npuguard-${version#v}.tgz" >SHA256SUMS
