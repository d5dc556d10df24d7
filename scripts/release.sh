#!/usr/bin/env bash
# Builds an archive of coordctl for each OS/ARCH that is given, and their SHA256SUMS.
# DIST is where they go, and BUILDFLAGS is for `go build`.
set -euo pipefail
cd "$(dirname "$0")/.."

(($#)) || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
read -ra flags <<<"${BUILDFLAGS--trimpath}"
version=$(git describe --tags --always --dirty)
version=${version//\//-}
mkdir -p -- "${DIST:=dist}"
dist=$(cd -- "$DIST" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

archives=()
for target; do
	[[ $target =~ ^([a-z0-9]+)/([a-z0-9]+)$ ]] || { echo "release: $target is not OS/ARCH, such as linux/amd64" >&2; exit 2; }
	os=${BASH_REMATCH[1]} arch=${BASH_REMATCH[2]}
	name=coordctl_${version}_${os}_$arch
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -buildvcs=true ${flags[@]+"${flags[@]}"} -ldflags='-s -w' -o "$work/$name/" ./cmd/coordctl
	cp -R docs ./*.md "$work/$name"
	if [[ $os == windows ]]; then
		archive=$name.zip
		(cd "$work" && zip -qr "$archive" "$name")
	else
		archive=$name.tar.gz
		tar -C "$work" -czf "$work/$archive" "$name"
	fi
	mv "$work/$archive" "$dist"
	archives+=("$archive")
	echo "$DIST/$archive"
done
cd "$dist"
shasum -a 256 "${archives[@]}" >SHA256SUMS
