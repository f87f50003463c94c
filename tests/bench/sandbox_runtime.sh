#!/usr/bin/env bash
# Installs Anthropic's sandbox-runtime in the folder $1, with the programs that it needs and its settings.
set -euo pipefail
[ ! -f "$1/settings.json" ] || exit 0

mkdir -p "$1"
cd "$1"
npm install --silent --prefix . @anthropic-ai/sandbox-runtime@0.0.84
if ! { command -v bwrap && command -v socat && command -v rg; } >/dev/null; then
  micromamba create --quiet --yes --prefix "$PWD/tools" --channel conda-forge bubblewrap socat ripgrep >/dev/null
fi
cat >settings.json <<'JSON'
{"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []}}
JSON
