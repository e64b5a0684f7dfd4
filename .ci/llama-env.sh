# Source this for llama.cpp's server, from conda-forge. It takes micromamba to install, and
# without that its tests are skipped.
llama_env="${PBSG_ENVS:-$PWD}/.venv-llama"
if [ ! -x "$llama_env/bin/llama-server" ] && command -v micromamba > /dev/null; then
    micromamba create --quiet --yes --prefix "$llama_env" --override-channels \
        --channel conda-forge 'llama.cpp=9222=cpu*' > /dev/null
fi
if [ -x "$llama_env/bin/llama-server" ]; then
    export PBSG_LLAMA_SERVER="$llama_env/bin/llama-server"
fi
