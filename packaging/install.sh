#!/bin/sh
# Installs a release of belljar, after checking it.
set -eu

usage() {
    cat <<EOF
Usage: sh install.sh [OPTION]...
  --version VERSION   the release to install (default: $version)
  --sha256 HASH       refuse a tarball with any other checksum
  --require-signature refuse to go on without cosign
  --prefix DIRECTORY  where bin/ and share/ go (default: $prefix)
  --from LOCATION     a URL or a directory that holds the release's files
EOF
}

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

fetch() {
    case $from in
    http://* | https://*) curl --fail --silent --show-error --location --proto-redir =https --retry 2 --output "$1" "$from/$1" ;;
    *) cp "$from/$1" "$1" ;;
    esac || fail "cannot get $from/$1; check --version and --from"
}

checksum() {
    case $platform in
    darwin-*) shasum -a 256 "$1" ;;
    *) sha256sum "$1" ;;
    esac | cut -d' ' -f1
}

# Only the release workflow of the repository that this script came from may have signed.
check_signature() {
    if [ -n "$releases" ] && command -v cosign >/dev/null; then
        fetch SHA256SUMS.sigstore.json
        cosign verify-blob SHA256SUMS --bundle SHA256SUMS.sigstore.json \
            --certificate-identity "${releases%/releases/download}/.github/workflows/release.yml@refs/tags/v$version" \
            --certificate-oidc-issuer https://token.actions.githubusercontent.com ||
            fail "the signature on SHA256SUMS is not valid; nothing was installed"
        checked="its checksum and signature"
    elif [ -n "$require_signature" ]; then
        fail "cannot check the signature: that needs cosign, and the install.sh of a published release"
    else
        checked="its checksum, but no signature: that needs cosign and a published release"
    fi
}

# In a function, so that a download that was cut short runs nothing.
main() {
    version='@VERSION@' releases='@RELEASES@' prefix=${HOME:-/usr}/.local from='' pinned='' require_signature=''
    while [ $# -gt 0 ]; do
        case $1 in
        --help | -h) usage && exit ;;
        --require-signature) require_signature=yes && shift && continue ;;
        --version | --sha256 | --prefix | --from) [ -n "${2:-}" ] || fail "$1 needs a value" ;;
        *) fail "unknown option $1; see --help" ;;
        esac
        case $1 in
        --version) version=${2#v} ;;
        --sha256) pinned=$(echo "$2" | tr A-F a-f) ;;
        --prefix) prefix=$2 ;;
        --from) from=${2%/} ;;
        esac
        shift 2
    done
    case $version in *[!0-9A-Za-z.+-]*) fail "$version is not a version, such as 1.2.3" ;; esac
    [ -n "$from$releases" ] || fail "say where the release is, with --from URL or --from DIRECTORY"
    from=${from:-$releases/v$version}
    [ ! -d "$from" ] || from=$(cd "$from" && pwd)
    case $prefix in /*) ;; *) prefix=$PWD/$prefix ;; esac
    platform=$(uname -sm | tr 'A-Z ' 'a-z-')
    name=belljar-$version-$platform

    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    fetch SHA256SUMS
    check_signature
    listed=$(tr -d '\r' <SHA256SUMS | awk -v file="$name.tar.gz" '$2 == file { print $1 }')
    [ -n "$listed" ] || fail "$from has no belljar $version for $platform"
    fetch "$name.tar.gz"
    actual=$(checksum "$name.tar.gz")
    for wanted in "$listed" $pinned; do
        [ "$actual" = "$wanted" ] || fail "$name.tar.gz has the checksum $actual, not $wanted; nothing was installed"
    done

    tar -xzf "$name.tar.gz" --no-same-owner
    mkdir -p "$prefix/bin" || fail "cannot write to $prefix; use sudo, or another --prefix"
    cp -R "$name/share" "$prefix/"
    # Renamed into place: running sessions keep the old file, and hooks never meet half of one.
    cp "$name/bin/belljar" "$prefix/bin/.belljar.new"
    mv -f "$prefix/bin/.belljar.new" "$prefix/bin/belljar"
    echo "Installed belljar $version as $prefix/bin/belljar. Checked $checked."
    case :$PATH: in *":$prefix/bin:"*) ;; *) echo "Add $prefix/bin to your PATH." ;; esac
    case $platform in
    darwin-*) echo "Next: belljar image, and then belljar demo" ;;
    *) echo "Next: belljar demo" ;;
    esac
}

main "$@"
