#!/usr/bin/env bash
# Builds the images that package testserver prefers to the official ones, with no container registry.
# An image is built again only when its folder here has changed.
set -euo pipefail
cd "$(dirname "$0")"

readonly etcd_module=go.etcd.io/etcd/server/v3 etcd_version=v3.7.4
readonly debian_image=coordkit-test/debian:bookworm

work=$(mktemp -d)
# debootstrap mounts /proc inside its target, and an interrupt can leave it there.
trap 'find "$work" -xdev -depth -delete' EXIT

# quietly COMMAND... shows the command's output only if it fails.
quietly() { "$@" >"$work/log" 2>&1 || { tail -n 30 "$work/log" >&2; return 1; }; }

# checksum FOLDER [WORD] sums up all that an image is made from.
checksum() { { cat "$1"/*; echo "${2-}"; } | cksum | tr ' ' -; }

# is_current IMAGE CHECKSUM
is_current() {
	[ "$(docker image inspect --format '{{index .Config.Labels "coordkit.source"}}' "$1" 2>/dev/null)" = "$2" ]
}

# build IMAGE CHECKSUM CONTEXT
build() {
	echo "images: building $1"
	quietly docker build --force-rm --network none --label "coordkit.source=$2" --tag "$1" "$3"
}

import_debian() {
	docker image inspect "$debian_image" >/dev/null 2>&1 && return
	echo "images: building $debian_image (a few minutes, once)"
	if ! command -v debootstrap >/dev/null; then
		apt-get update -qq
		apt-get install -y -qq debootstrap
	fi
	local root=$work/debian
	quietly debootstrap --variant=minbase --include=zookeeper,etcd-server bookworm "$root"
	tar -C "$root" --create --one-file-system --exclude='./var/cache/apt/*' --exclude='./var/lib/apt/lists/*' \
		--exclude=./usr/share/{doc,man,locale} . | docker import - "$debian_image" >/dev/null
}

# download_newer PACKAGE FOLDER fetches a package of the next Debian, leaving this machine's lists alone.
download_newer() {
	mkdir -p "$work/lists/partial"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian trixie main" >"$work/sources.list"
	local apt=(apt-get -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$work/lists"
		-o "Dir::Cache=$work" -o Acquire::Languages=none)
	quietly "${apt[@]}" update
	(cd "$2" && quietly "${apt[@]}" download "$1/trixie")
}

# from_debian FOLDER IMAGE [BASE_FOLDER NEWER_PACKAGE]
from_debian() {
	local sum
	sum=$(checksum "$1" "${3:+$(checksum "$3")}")
	is_current "$2" "$sum" && return
	if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
		echo "images: $2 needs root and apt-get to build; tests will pull the official image instead"
		return
	fi
	import_debian
	cp -R "$1" "$work/$1"
	[ $# = 2 ] || download_newer "$4" "$work/$1"
	build "$2" "$sum" "$work/$1"
}

# from_module FOLDER IMAGE
from_module() {
	local sum arch
	sum=$(checksum "$1" "$etcd_version")
	is_current "$2" "$sum" && return
	echo "images: compiling etcd $etcd_version (a few minutes, once)"
	arch=$(docker version --format '{{.Server.Arch}}')
	mkdir "$work/module"
	cp -R "$1" "$work/context"
	# `go install` refuses etcd's module because of its replace lines, so it is built as a dependency.
	(
		cd "$work/module"
		export GOWORK=off CGO_ENABLED=0 GOOS=linux GOARCH=$arch
		quietly go mod init etcdimage
		quietly go get "$etcd_module@$etcd_version"
		quietly go build -ldflags='-s -w' -o "$work/context/etcd" "$etcd_module"
	)
	build "$2" "$sum" "$work/context"
}

from_debian zookeeper coordkit-test/zookeeper:3.8
from_debian zookeeper39 coordkit-test/zookeeper:3.9 zookeeper libzookeeper-java
from_debian etcd34 coordkit-test/etcd:3.4
from_module etcd coordkit-test/etcd:3.7
