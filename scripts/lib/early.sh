# shellcheck shell=bash disable=SC2154
# A first build takes minutes, and so do the first downloads. scripts/run lets them overlap.

# Prints the default models that these arguments of cleanse are sure to need.
models_needed_by() {
  local argument
  for argument in "$@"; do
    # Other flags may choose other models, or need none.
    [[ $argument != -* || $argument =~ ^--(context|context-file|explain|json|min-probability|out)$ ]] || return 0
  done
  case ${1:-} in
  ask) echo smollm2-1.7b nli-deberta-v3-base minilm-multilingual ;;
  check) if [[ " $* " == *" --context"* ]]; then echo deberta-v3-large-fever minilm-multilingual; fi ;;
  esac
}

# Prints the repository, the revision and the hash of a model's weights.
weights_of() {
  awk -F'"' -v name="$1" '/^\[/ { here = $2 == name } here && /^(repo|revision) / { printf "%s ", $2 }
    here && $2 == "model.safetensors" { print $4 }' "$root/models.toml"
}

# Downloads into the folder from which cleanse takes begun files, on a machine that has no model yet.
begin_downloads() {
  local caches=${XDG_CACHE_HOME:-$HOME/.cache} settings=${XDG_CONFIG_HOME:-$HOME/.config}
  local hub=${HF_HUB_CACHE:-${HF_HOME:-$caches/huggingface}/hub} model repo revision hash
  if is_macos; then caches=$HOME/Library/Caches settings="$HOME/Library/Application Support"; fi
  local home=${CLEANSE_HOME:-$caches/cleanse}
  has curl && [[ -z ${HF_HUB_OFFLINE:-} && ! -e $home/models && ! -e $settings/cleanse/models.toml ]] || return 0
  for model in $(models_needed_by "$@"); do
    read -r repo revision hash < <(weights_of "$model")
    [[ ! -e $hub/models--${repo/\//--}/blobs/$hash ]] || continue
    say "Downloading $model meanwhile."
    curl --silent --fail --location --continue-at - --create-dirs --output "$home/begun/$hash" \
      "${HF_ENDPOINT:-https://huggingface.co}/$repo/resolve/$revision/model.safetensors" || true
  done
}
