#!/usr/bin/env bash
# Installs what is missing of the other libraries that contract_test/interop runs.
# They are clients alone: without recommended packages, none brings a service.
set -euo pipefail

missing=()
[ -e /usr/share/java/curator-recipes.jar ] || missing+=(libcurator-recipes-java)
[ -e /usr/share/java/curator-x-discovery.jar ] || missing+=(libcurator-discovery-java)
command -v javac >/dev/null || missing+=(default-jdk-headless)
/usr/bin/python3 -I -c 'import kazoo' 2>/dev/null || missing+=(python3-kazoo)
command -v etcdctl >/dev/null || missing+=(etcd-client)
((${#missing[@]})) || exit 0

if ((EUID != 0)) || ! command -v apt-get >/dev/null; then
	echo "Interop tests will be LEFT OUT for want of these Debian packages, which root can install: ${missing[*]}" >&2
	exit 0
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
