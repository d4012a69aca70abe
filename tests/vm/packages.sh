# shellcheck shell=bash
# Unpacking Debian packages into the cache without installing them.

# shellcheck source=scripts/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib.sh"

apt_options=(-o APT::Sandbox::User="$(id -un)")

# use_own_lists NAME OPTION...: the package lists are kept in the cache, so the system's stay as they are.
use_own_lists() {
	local state=$cache/apt-$1

	shift
	mkdir -p "$state/lists/partial"
	touch "$state/status"
	apt_options+=("$@" -o Dir::Cache="$state" -o Dir::State::Lists="$state/lists"
		-o Dir::State::status="$state/status")
	apt-get "${apt_options[@]}" -qq update >&2 || true
}

use_arm64_packages() {
	use_own_lists arm64 -o APT::Architecture=arm64 -o APT::Architectures=arm64
}

# source_of RELEASE: its line for sources.list, with the mirror of the system's Debian 12 sources.
source_of() {
	apt-get indextargets --no-release-info --format "deb \$(REPO_URI) $1 main" 'Release: bookworm' |
		sed -n 1p
}

# use_release NAME
use_release() {
	local sources=$cache/$1.list

	mkdir -p "$cache"
	source_of "$1" >"$sources"
	use_own_lists "$1" -o Dir::Etc::SourceList="$sources" -o Dir::Etc::SourceParts=/dev/null
}

# depends PACKAGE PATTERN: its dependencies whose names match.
depends() {
	apt-cache "${apt_options[@]}" depends "$1" 2>/dev/null | awk '/Depends:/ { print $2 }' |
		grep -E "$2"
}

# unpack FOLDER PACKAGE...
unpack() {
	local folder=$1 work deb status=0

	shift
	mkdir -p "$folder"
	work=$(mktemp -d "$folder.XXXXXX")
	(cd "$work" && apt-get "${apt_options[@]}" -qq download "$@") >&2 || status=1
	for deb in "$work"/*.deb; do
		[ $status -eq 0 ] && dpkg-deb -x "$deb" "$folder" || status=1
	done
	rm -rf "$work"
	return $status
}
