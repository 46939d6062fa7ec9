#!/bin/sh
# Prints the version that Go gives a plain build in a clone: the commit's tag,
# or else a pseudo-version, which sorts after the last tag and by the commit's
# time. Outside a checkout it prints nothing.
set -eu
cd "$(dirname "$0")/.."
[ -e .git ] && git rev-parse --verify --quiet HEAD >/dev/null || exit 0

highest_tag() {
	git -c versionsort.suffix=- tag --sort=-version:refname "$@" HEAD |
		grep -E '^v[01]\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$' | head -n 1
}

version=$(highest_tag --points-at)
if [ -z "$version" ]; then
	base=$(highest_tag --merged)
	case $base in
	'') version=v0.0.0- ;;
	*-*) version=$base.0. ;;
	*) version=${base%.*}.$((${base##*.} + 1))-0. ;;
	esac
	version=$version$(TZ=UTC git -c log.showSignature=false log -1 --date=format-local:%Y%m%d%H%M%S --format=%cd)
	version=$version-$(git rev-parse HEAD | cut -c 1-12)
fi
if [ -n "$(git status --porcelain)" ]; then
	version=$version+dirty
fi
echo "$version"
