#!/usr/bin/env bash
# Builds the binaries, packages and checksums. Run it as `make dist`, which
# sets ARCHES, DIST, VERSION and STAMP.
set -euo pipefail
cd "$(dirname "$0")/.."

# nfpm is built apart, so that its modules stay out of go.mod.
nfpm_version=2.45.2
tools=${XDG_CACHE_HOME:-$HOME/.cache}/nodevouch-lab/nfpm-$nfpm_version

fail() {
	echo "dist: $*" >&2
	exit 2
}

[[ $VERSION ]] || fail "this is no git checkout, so give the version, as in 'make dist VERSION=v1.2.3'"
[[ $VERSION =~ ^v?[0-9]+\.[0-9]+\.[0-9]+([-+][0-9A-Za-z.+-]+)?$ ]] || fail "VERSION is '$VERSION', which is not like v1.2.3 or v1.2.3-rc.1"
[[ $DIST ]] || fail "DIST is empty"
read -ra targets <<<"${ARCHES//,/ }"
((${#targets[@]})) || fail "ARCHES is empty"
for arch in "${targets[@]}"; do
	[[ $arch =~ ^(amd64|arm64|ppc64le|s390x)$ ]] || fail "ARCHES has '$arch', which is not one of amd64, arm64, ppc64le, s390x"
done

# To dpkg and rpm a tilde marks a pre-release, and a hyphen starts the package's own release.
package_version=${VERSION#v}
package_version=${package_version/-/\~}
export PACKAGE_VERSION=${package_version//-/.}
# With the commit's time on every file, two builds of it have the same checksums.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git -c log.showSignature=false log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH CGO_ENABLED=0
unset GOOS GOARCH

if [[ ! -x $tools/nfpm ]]; then
	echo "Building nfpm $nfpm_version into $tools."
	GOBIN=$tools go install "github.com/goreleaser/nfpm/v2/cmd/nfpm@v$nfpm_version"
fi

STAGE=$(mktemp -d)
export STAGE
trap 'rm -rf "$STAGE"' EXIT
out=$STAGE/out
mkdir "$out"

build() { go build -buildvcs=false -trimpath -ldflags "-s -w $STAMP" -o "$1" ./cmd/nodevouch; }

echo "Writing the man pages and completions of $VERSION."
build "$STAGE/native"
"$STAGE/native" version man-pages "$STAGE/man" --date "$(date -u -d "@$SOURCE_DATE_EPOCH" +%F)"
gzip -9n "$STAGE"/man/*
for shell in bash zsh fish; do
	"$STAGE/native" completion "$shell" >"$STAGE/completion.$shell"
done

for arch in "${targets[@]}"; do
	echo "Building for $arch."
	export BINARY=$out/nodevouch-linux-$arch
	GOOS=linux GOARCH=$arch build "$BINARY"
	for format in deb rpm; do
		ARCH=$arch "$tools/nfpm" package --config packaging/nfpm.yaml --packager "$format" --target "$out" >"$STAGE/log" ||
			fail "nfpm: $(<"$STAGE/log")"
	done
done
(cd "$out" && sha256sum nodevouch* >SHA256SUMS)

# An earlier build's files go only now, and nothing else in DIST does.
mkdir -p "$DIST"
rm -f "$DIST"/{nodevouch-linux-*,nodevouch_*.deb,nodevouch-*.rpm}
mv "$out"/* "$DIST"
echo "In $DIST:"
cut -d ' ' -f 2- "$DIST/SHA256SUMS"
