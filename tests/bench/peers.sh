#!/usr/bin/env bash
# Installs ACT in the folder $1, and leaves an echo component for it there as echo.wasm.
set -euo pipefail
version=0.14.6
source=$(cd "$(dirname "$0")/act" && pwd)
[ ! -f "$1/echo.wasm" ] || exit 0

python3 -m venv "$1"
cd "$1"
bin/pip install --quiet "act-cli==$version" "act-build==$version"
cp -R "$source" .
cd act
# This unpacks the crate that holds ACT's WIT.
cargo info --quiet "act-runtime@$version" >/dev/null
cp -R "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"act-runtime-$version/wit/deps" wit/
cargo build --quiet --release --target wasm32-wasip2 --target-dir target
RUST_LOG=warn ../bin/act-build pack target/wasm32-wasip2/release/echo.wasm >/dev/null
cp target/wasm32-wasip2/release/echo.wasm ..
