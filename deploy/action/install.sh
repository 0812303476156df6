#!/usr/bin/env bash
# Puts firstlook in $RUNNER_TEMP/firstlook/bin, for action.yml.
#   download  takes the release of $ACTION_REF, or else sets the output `build-key`
#   build     compiles the action's own sources
set -euo pipefail

work=$RUNNER_TEMP/firstlook
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
mkdir -p "$work/bin"

manifest() { sed -n "s/^$1 = \"\(.*\)\"$/\1/p" Cargo.toml | head -n 1; }
fetch() { curl --fail --silent --show-error --location --retry 3 --max-time 120 --output "$2" "$1"; }

if command -v sha256sum >/dev/null; then sha256=(sha256sum); else sha256=(shasum -a 256); fi
digest() { "${sha256[@]}" | cut -d ' ' -f 1; }

# Only the tag of these very sources counts, or its commit, so a branch or another action's ref never does.
is_ref_of() {
  [[ ${ACTION_REF:-} == "$1" ]] && return
  [[ ${ACTION_REF:-} =~ ^[0-9a-f]{40}$ ]] || return 1
  local refs
  refs=$(GIT_TERMINAL_PROMPT=0 git ls-remote "$GITHUB_SERVER_URL/$ACTION_REPOSITORY" "refs/tags/$1" "refs/tags/$1^{}") || return 1
  [[ $refs == *"$ACTION_REF"* ]]
}

# Fails when there is no release that runs here. A wrong checksum ends the script.
take_release() {
  local target
  case $RUNNER_OS-$RUNNER_ARCH in
    Linux-X64) target=x86_64-unknown-linux-gnu ;;
    Linux-ARM64) target=aarch64-unknown-linux-gnu ;;
    macOS-ARM64) target=aarch64-apple-darwin ;;
    *) return 1 ;;
  esac
  local tag
  tag=v$(manifest version)
  [[ -n ${ACTION_REPOSITORY:-} ]] && is_ref_of "$tag" || return 1
  local url=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$tag/firstlook-$target.tar.gz
  local archive=$work/release.tar.gz
  fetch "$url" "$archive" && fetch "$url.sha256" "$archive.sha256" || return 1
  if [[ $(digest <"$archive") != "$(cut -d ' ' -f 1 "$archive.sha256")" ]]; then
    echo "::error::$url does not match its checksum"
    exit 1
  fi
  tar -xzf "$archive" -C "$work/bin" firstlook && "$work/bin/firstlook" --version
}

build_key() {
  local sources
  sources=$(find Cargo.toml Cargo.lock build.rs askama.toml rules.toml rules src -type f -exec "${sha256[@]}" {} + |
    LC_ALL=C sort | digest) || return
  # The image is in the key because the binary needs its C library.
  echo "firstlook-binary-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-$sources"
}

build() {
  if command -v rustup >/dev/null; then
    RUSTUP_TOOLCHAIN=$(manifest rust-version)
    export RUSTUP_TOOLCHAIN
    rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
  elif ! command -v cargo >/dev/null; then
    echo "::error::This ref has no release binary for this runner, and building one needs Rust $(manifest rust-version)"
    exit 1
  fi
  cargo build --release --locked --bin firstlook --target-dir "$work/target"
  install "$work/target/release/firstlook" "$work/bin/firstlook"
}

case ${1:-} in
  download)
    if ! take_release; then
      echo "No release binary fits, so a build is used."
      key=$(build_key)
      echo "build-key=$key" >>"$GITHUB_OUTPUT"
    fi
    ;;
  build) build ;;
  *)
    echo "usage: $0 download|build" >&2
    exit 2
    ;;
esac
