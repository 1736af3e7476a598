# shellcheck shell=bash
# The other scripts source this one, to install what the machine lacks and to build cleanse.
# It writes only to stderr and reads no stdin, which both belong to the command that follows.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
cleanse=$target/release/cleanse
tools=$target/tools
missing=()

say() { echo "$*" >&2; }
has() { command -v "$1" >/dev/null; }
is_macos() { [[ $(uname) == Darwin ]]; }

# need DEBIAN_PACKAGE HOMEBREW_FORMULA CHECK... notes the package unless the check passes.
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

# A card of this PCI vendor must be here and have a device file, which a container may lack.
has_card() {
  grep -qs "$1" /sys/class/drm/renderD*/device/vendor && compgen -G '/dev/dri/renderD*' >/dev/null
}

# Prints CLEANSE_BACKEND, or else the machine's best. Intel's cards are left to that variable,
# since most are no faster than the CPU beside them.
choose_backend() {
  if [[ -n ${CLEANSE_BACKEND:-} ]]; then
    echo "$CLEANSE_BACKEND"
  elif is_macos; then
    echo metal
  elif nvidia-smi -L 2>/dev/null | grep -q '^GPU'; then
    if has nvcc; then echo cuda; else echo vulkan; fi
  elif has_card 0x1002 || has_card 0x10de; then
    echo vulkan
  else
    echo cpu
  fi
}

PATH=$PATH:/usr/local/cuda/bin
backend=$(choose_backend)

need_backend() {
  case $backend in
  cpu | metal) ;;
  vulkan)
    need libvulkan-dev vulkan-loader test -e /usr/include/vulkan/vulkan.h
    need spirv-headers spirv-headers test -e /usr/include/spirv/unified1/spirv.hpp
    need glslc shaderc has glslc
    need mesa-vulkan-drivers '' compgen -G '/usr/share/vulkan/icd.d/*.json'
    ;;
  cuda)
    has nvcc && return
    say "error: the cuda back end needs nvcc, from NVIDIA's CUDA toolkit"
    say "  install it, or set CLEANSE_BACKEND=vulkan"
    exit 1
    ;;
  *)
    say "error: there is no back end $backend"
    say "  set CLEANSE_BACKEND to cpu, cuda, vulkan or metal"
    exit 2
    ;;
  esac
}

# llama.cpp needs the headers of Vulkan 1.3.272, and Debian 12 and Ubuntu 22.04 have older ones.
find_recent_vulkan_headers() {
  local folder
  for folder in "${VULKAN_SDK:-/usr}" "$tools/vulkan"; do
    if grep -qs VK_EXT_layer_settings "$folder/include/vulkan/vulkan_core.h"; then
      export VULKAN_SDK=$folder
      return
    fi
  done
  if has micromamba; then
    export VULKAN_SDK=$tools/vulkan
    say "Installing Vulkan's headers from conda-forge into $VULKAN_SDK"
    micromamba create --quiet --yes --no-deps --prefix "$VULKAN_SDK" --channel conda-forge libvulkan-headers=1.4.341 >&2
    return
  fi
  say "The GPU cannot be used: this system's Vulkan headers are older than 1.3.272."
  say "  install micromamba to have newer ones fetched, or LunarG's SDK and set VULKAN_SDK"
  [[ -z ${CLEANSE_BACKEND:-} ]] || exit 1
  say "Going on with the CPU."
  backend=cpu
}

install_build_tools() {
  if is_macos && ! xcode-select -p >/dev/null 2>&1; then
    say "error: Apple's compilers are missing"
    say "  run xcode-select --install, then run this again"
    exit 1
  fi
  need_backend
  need build-essential '' has c++
  need make '' has make
  need cmake cmake has cmake
  need libclang-dev '' has_libclang
  need ca-certificates '' compgen -G '/etc/ssl/certs/*'
  need python3-pip python python3 -m pip --version
  PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
  has cargo || need curl '' has curl
  install_missing
  if [[ $backend == vulkan ]] && ! is_macos; then find_recent_vulkan_headers; fi
  if ! has cargo; then
    say "Installing Rust with rustup, into ${CARGO_HOME:-$HOME/.cargo}"
    curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path >&2
  fi
}

# Runs cargo in the project's folder, where .cargo/config.toml asks for this CPU's instructions.
project_cargo() (
  cd "$root" || exit
  # The first would replace that file's flags, and the second makes llama.cpp drop even AVX2.
  if [[ -n ${RUSTFLAGS:-} ]]; then RUSTFLAGS+=" -C target-cpu=native"; fi
  unset SOURCE_DATE_EPOCH
  CARGO_TARGET_DIR=$target cargo "$@" </dev/null
)

# release_cargo COMMAND ARGUMENT... always passes the same flags, so that llama.cpp is compiled once.
release_cargo() {
  local features=
  if [[ $backend != cpu ]]; then features=$backend; fi
  project_cargo "$1" --release --locked --features "$features" "${@:2}"
}

build() {
  install_build_tools
  if [[ -x $cleanse && -e $target/built-for-$backend ]]; then
    release_cargo build --quiet >&2
  else
    say "Building cleanse and llama.cpp for this machine ($backend)."
    say "On two cores this takes about 5 minutes, once."
    release_cargo build >&2
    touch "$target/built-for-$backend"
  fi
}

# answer_once QUESTIONS ANSWERS FLAG... asks them, unless an earlier run has written all the answers.
answer_once() {
  [[ ! -e $2 ]] || return 0
  "$cleanse" ask "${@:3}" <"$1" >"$2.part"
  mv "$2.part" "$2"
}

# Installs someone else's build of llama.cpp, to check and time this one against.
install_llama_server() {
  PATH=$PATH:$tools/llama.cpp/bin
  need '' llama.cpp has llama-server
  install_missing
  if ! has llama-server && has micromamba; then
    say "Installing llama.cpp from conda-forge into $tools/llama.cpp"
    micromamba create --quiet --yes --prefix "$tools/llama.cpp" --channel conda-forge 'llama.cpp=9222=cpu*' >&2
  fi
}

need_venv() { need python3-venv python python3 -c 'import ensurepip'; }

# python_tools NAME PIP_ARGUMENT... makes a virtual environment in $tools/NAME, unless it has them.
python_tools() { tools_in make_venv "$@"; }

# torch_tools NAME PIP_ARGUMENT... does the same, and adds PyTorch and transformers.
torch_tools() {
  # On Linux, pip's PyTorch brings 4 GB of CUDA libraries with it, and conda-forge's does not.
  if has micromamba && ! is_macos; then
    tools_in make_cpu_torch_environment "$@" transformers==5.27.1
  else
    tools_in make_venv "$@" transformers==5.27.1 torch==2.16.0
  fi
}

# Only Mistral's vocabulary file is read from its package, so that need not suit this Python.
install_vocabulary() {
  python_tools vocabulary --no-deps --ignore-requires-python mistral-common==1.13.1 sentencepiece==0.2.3
}

install_exporter() { torch_tools export onnx==1.24.0 onnxruntime==1.32.0; }
export_nli() { CLEANSE=$cleanse "$tools/export/bin/python" "$root/scripts/lib/export_nli.py" "$@"; }

# tools_in MAKER NAME PIP_ARGUMENT... has MAKER start the environment afresh if the arguments changed.
tools_in() {
  local folder=$tools/$2 wanted=${*:3}
  [[ $(cat "$folder/installed" 2>/dev/null) != "$wanted" ]] || return 0
  say "Installing into $folder: $wanted"
  rm -rf "$folder"
  "$1" "$folder" >&2 </dev/null
  PIP_ROOT_USER_ACTION=ignore "$folder/bin/python" -m pip install --quiet --disable-pip-version-check \
    --no-compile "${@:3}" >&2 </dev/null
  echo "$wanted" >"$folder/installed"
}

make_venv() {
  need_venv
  install_missing
  python3 -m venv "$1"
}

make_cpu_torch_environment() {
  say "Installing PyTorch for the CPU from conda-forge into $1"
  micromamba create --quiet --yes --no-pyc --prefix "$1" --channel conda-forge 'pytorch=2.14.1=cpu*' pip
}

background=

# meanwhile COMMAND... starts it in a process group of its own, so that all of it can be stopped.
meanwhile() {
  set -m
  "$@" </dev/null &
  background=$!
  set +m
}

join_background() {
  wait "$background"
  background=
}

stop_background() {
  if [[ $background ]] && kill -- "-$background" 2>/dev/null; then wait "$background" 2>/dev/null || true; fi
  background=
}
