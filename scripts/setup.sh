# shellcheck shell=bash
# Sourced by the other scripts: installs what this machine lacks, and builds cleanse.
# It writes only to stderr and reads no stdin, which both belong to the command that follows.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
cleanse=$target/release/cleanse
tools=$target/tools
missing=()

say() { echo "$*" >&2; }
has() { command -v "$1" >/dev/null; }
is_macos() { [[ $(uname) == Darwin ]]; }

# need DEBIAN_PACKAGE HOMEBREW_FORMULA CHECK...: notes the package unless the check passes.
need() {
  local package=$1
  if is_macos; then package=$2; fi
  if [[ -n $package ]] && ! "${@:3}" >/dev/null 2>&1; then missing+=("$package"); fi
}

has_libclang() {
  [[ -n ${LIBCLANG_PATH:-} ]] || compgen -G '/usr/lib/llvm-*/lib/libclang.so' ||
    compgen -G '/usr/lib*/libclang.so*'
}

install_missing() {
  ((${#missing[@]})) || return 0
  if is_macos && has brew; then
    say "Installing with Homebrew: ${missing[*]}"
    brew install "${missing[@]}" >&2 </dev/null
  elif has apt-get; then
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    if ((EUID != 0)); then as_root=(sudo "${as_root[@]}"); fi
    say "Installing with apt-get: ${missing[*]}"
    "${as_root[@]}" apt-get update -qq >&2 </dev/null
    "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2 </dev/null
  else
    say "error: neither apt-get nor Homebrew is here to install: ${missing[*]}"
    say "  install them with your package manager, then run this again"
    exit 1
  fi
  missing=()
}

install_build_tools() {
  if is_macos && ! xcode-select -p >/dev/null 2>&1; then
    say "error: Apple's compilers are missing"
    say "  run xcode-select --install, then run this again"
    exit 1
  fi
  need build-essential '' has c++
  need make '' has make
  need cmake cmake has cmake
  need libclang-dev '' has_libclang
  need ca-certificates '' compgen -G '/etc/ssl/certs/*'
  need python3-pip python python3 -m pip --version
  PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
  has cargo || need curl '' has curl
  install_missing
  if ! has cargo; then
    say "Installing Rust with rustup, into ${CARGO_HOME:-$HOME/.cargo}"
    curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path >&2
  fi
}

# Cargo in the project's folder, where .cargo/config.toml asks for this CPU's instructions.
project_cargo() (
  cd "$root" || exit
  # The first would replace that file's flags, and the second makes llama.cpp drop even AVX2.
  if [[ -n ${RUSTFLAGS:-} ]]; then RUSTFLAGS+=" -C target-cpu=native"; fi
  unset SOURCE_DATE_EPOCH
  CARGO_TARGET_DIR=$target cargo "$@" </dev/null
)

build() {
  install_build_tools
  if [[ -x $cleanse ]]; then
    project_cargo build --release --locked --quiet >&2
  else
    say "Building cleanse and llama.cpp for this CPU. On two cores this takes about 10 minutes, once."
    project_cargo build --release --locked >&2
  fi
}

# python_tools NAME PIP_ARGUMENT...: a virtual environment in $tools/NAME, made again if they change.
python_tools() {
  local folder=$tools/$1 wanted=${*:2}
  [[ $(cat "$folder/installed" 2>/dev/null) != "$wanted" ]] || return 0
  need python3-venv python python3 -c 'import ensurepip'
  install_missing
  say "Installing into $folder: $wanted"
  python3 -m venv --clear "$folder"
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile "${@:2}" >&2 </dev/null
  echo "$wanted" >"$folder/installed"
}
