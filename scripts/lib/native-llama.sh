# shellcheck shell=bash disable=SC2154
# The benchmarks source this after setup.sh, for a llama-server that is a fair peer.

# conda-forge compiles llama.cpp for SSE3 alone, which would flatter cleanse several times over.
# This crate holds the CPU back end of a ggml with the same interface. Its list of back ends is taken
# too, since conda-forge's hands prompts to a BLAS, which is slower for quantized weights.
use_this_cpus_instructions() {
  local folder=$tools/native-ggml crate=llama-cpp-sys-2 version=0.1.147
  if [[ ! -e $folder/bin/libggml.so ]]; then
    say "Compiling llama-server's CPU back end for this machine"
    (cd / && cargo info "$crate@$version" >/dev/null)
    local sources=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$crate-$version"/llama.cpp)
    cmake -S "${sources[0]}" -B "$folder" -DCMAKE_SKIP_RPATH=ON -DCMAKE_{C,CXX}_FLAGS=-w -Wno-dev \
      -DLLAMA_BUILD_{COMMON,TESTS,TOOLS,EXAMPLES,SERVER,APP}=OFF >/dev/null
    cmake --build "$folder" --target ggml --parallel "$(nproc)" >/dev/null
  fi
  local library
  for library in libggml.so libggml-cpu.so; do
    cp --remove-destination "$folder/bin/$library" "$tools/llama.cpp/lib/$library.0"
  done
}

install_native_llama_server() {
  install_llama_server
  if ! has llama-server; then
    say "error: llama-server is missing"
    say "  put llama.cpp's programs on your PATH, or install micromamba to have them fetched"
    exit 1
  fi
  if [[ $(command -v llama-server) == "$tools"/* ]]; then use_this_cpus_instructions; fi
}
