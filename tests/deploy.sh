#!/usr/bin/env bash
# Checks the deployment examples and the CI workflow, offline. `tests/run setup` installs what it needs.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PWD/tests/clients/.venv/bin:$PWD/tests/clients/.services/bin:$PATH
deploy=examples/deploy

fail() {
  echo "$1" >&2
  exit 1
}

# Against the oldest version that they are for, and the latest. A kind that it does not know gets only a warning, so
# any output is a failure.
findings=$(kubernetes-validate --strict --quiet -k 1.30 -k 1.37 $deploy/kubernetes/*.yaml) && [ -z "$findings" ] ||
  fail "$findings"

sed '1,/^  config.yaml: |$/d; s/^    //' $deploy/kubernetes/configmap.yaml | diff $deploy/config.yaml - ||
  fail "$deploy/kubernetes/configmap.yaml has to hold $deploy/config.yaml"

findings=$(check-jsonschema --builtin-schema compose-spec $deploy/compose.yaml) || fail "$findings"
findings=$(check-jsonschema --builtin-schema github-workflows .github/workflows/*.yml) || fail "$findings"
if command -v actionlint >/dev/null; then
  actionlint .github/workflows/*.yml
else
  [ -z "${CI-}" ] || fail "actionlint is missing"
fi

rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
grep -q "^FROM rust:$rust-" $deploy/Dockerfile || fail "$deploy/Dockerfile has to build with Rust $rust"
grep -E '^(FROM|USER) ' $deploy/Dockerfile | tail -n 1 | grep -q '^USER [1-9]' ||
  fail "$deploy/Dockerfile has to end as a user other than root, by number, which Kubernetes can check"
