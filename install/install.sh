#!/bin/sh
# Installs a release of copilotd, once its signature has been checked. `cargo xtask dist` fills in the next two lines.
releases='@RELEASES@'
key='@KEY@'

set -eu

usage='usage: install.sh [--pre-release | --version VERSION] [--prefix FOLDER]
It installs into FOLDER/bin and FOLDER/share, by default under ~/.local.
COPILOTD_UPDATE_SOURCE names another address or folder of releases.'

fail() {
  printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
  exit 1
}

refuse() {
  fail "version $version is refused: $1" 'nothing was installed; if it happens again, tell whoever publishes it'
}

read_arguments() {
  channel=stable version='' prefix=~/.local
  while [ $# -gt 0 ]; do
    case $1 in
      -p | --pre-release) channel=pre-release ;;
      --version=*) version=${1#*=} ;;
      --prefix=*) prefix=${1#*=} ;;
      --version | --prefix)
        case ${2:--} in -*) fail "$1 needs a value" "$usage" ;; esac
        if [ "$1" = --version ]; then version=$2; else prefix=$2; fi
        shift
        ;;
      -h | --help) printf '%s\n' "$usage" && exit ;;
      *) fail "$1 is no option" "$usage" ;;
    esac
    shift
  done
  case $prefix in
    /*) ;;
    '') fail '--prefix needs a value' "$usage" ;;
    \~ | \~/*) prefix=$HOME${prefix#?} ;;
    *) prefix=$PWD/$prefix ;;
  esac
  prefix=${prefix%/}
}

find_source() {
  source=${COPILOTD_UPDATE_SOURCE:-$releases}
  source=${source%/}
  case $source in
    https://*) protocols='=https' ;;
    http://127.0.0.1:*@*) fail 'only https or http://127.0.0.1:PORT will do' 'correct COPILOTD_UPDATE_SOURCE' ;;
    http://127.0.0.1:*) protocols='=http,https' ;;
    *://*) fail 'only https or http://127.0.0.1:PORT will do' 'correct COPILOTD_UPDATE_SOURCE' ;;
    '') fail 'this installer does not know where releases are' 'set COPILOTD_UPDATE_SOURCE to their address or folder' ;;
    /*) ;;
    *) source=$PWD/$source ;;
  esac
}

find_target() {
  target=$(uname -m)-$(uname -s)
  case $target in
    x86_64-Linux) target=x86_64-linux ;;
    aarch64-Linux) target=aarch64-linux ;;
    x86_64-Darwin) target=x86_64-macos ;;
    arm64-Darwin) target=aarch64-macos ;;
    *) fail "there is no release for $target" 'use install.ps1 on Windows, and elsewhere build it with cargo' ;;
  esac
}

need() {
  command -v "$1" >/dev/null || fail "$1 is not on the PATH" "install $2 and run this again"
}

fetch() {
  case $source in
    /*) cp "$source/$1" "$scratch/$2" ;;
    *) need curl curl && curl --fail --silent --show-error --location --proto "$protocols" --output "$scratch/$2" "$source/$1" ;;
  esac || fail "$1 cannot be read from the source of releases" 'check the version and COPILOTD_UPDATE_SOURCE, or try again later'
}

digest() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

choose_version() {
  if [ -z "$version" ]; then
    fetch "channels/$channel" newest
    version=$(tr -d '[:space:]' <"$scratch/newest")
  fi
  version=${version#v}
  case $version in
    [!0-9]* | '' | *[!0-9A-Za-z.+-]*) fail 'that is no version' 'name one such as 1.2.3, or check COPILOTD_UPDATE_SOURCE' ;;
  esac
}

download() {
  name=v$version/copilotd-$target
  fetch "$name.txt" statement
  fetch "$name.txt.sig" signature
  printf 'release %s\n' "$key" >"$scratch/signers"
  ssh-keygen -Y verify -f "$scratch/signers" -I release -n copilotd-release -s "$scratch/signature" \
    <"$scratch/statement" >/dev/null || refuse "its signature was not made for it with this installer's key"
  grep -qxF "version $version" "$scratch/statement" || refuse 'its signature is for another version'
  grep -qxF "target $target" "$scratch/statement" || refuse 'its signature is for another target'
  fetch "$name.tar.gz" archive
  grep -qxF "sha256 $(digest <"$scratch/archive")" "$scratch/statement" || refuse 'its archive is not the one that was signed'
  tar -xzof "$scratch/archive" -C "$scratch"
}

# A rename puts it in place, since the old one may be running. Each step is chained, as `set -e` does not reach in here.
place() {
  program=$prefix/bin/copilotd
  mkdir -p "$prefix/bin" "$prefix/share" && cp "$scratch/bin/copilotd" "$program.part-$$" || return
  "$program.part-$$" --version >/dev/null || { rm "$program.part-$$" && refuse 'it does not run here'; }
  cp -R "$scratch/share/." "$prefix/share" &&
    printf 'format 1\nkey %s\nsource %s\n' "$key" "$source" >"$program.release" &&
    mv -f "$program.part-$$" "$program"
}

# Called on the last line, so that a download which was cut short does nothing.
main() {
  read_arguments "$@"
  case $key in @*) fail 'this is the template of the installer' "use a release's, which \`cargo xtask dist\` makes" ;; esac
  find_source
  find_target
  need ssh-keygen 'OpenSSH 8.1 or later'
  need tar tar
  command -v shasum >/dev/null || need sha256sum coreutils
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  trap 'exit 1' HUP INT TERM
  choose_version
  download
  place || fail "$prefix cannot be written to" 'choose another folder with --prefix'
  printf 'Installed copilotd %s as %s\n' "$version" "$program"
  case $(command -v copilotd || true) in
    "$program") echo "Try \`copilotd demo\`." ;;
    '') printf 'Add %s to your PATH.\n' "$prefix/bin" ;;
    *) printf 'Put %s earlier in your PATH, since that finds another copilotd.\n' "$prefix/bin" ;;
  esac
}

main "$@"
