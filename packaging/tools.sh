# Sourced from the repository's root. It sets `target` to Cargo's folder, and `tools` to one with the packaging tools.

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
tools=$PWD/packaging/.venv/bin
if ! cmp -s packaging/requirements.txt packaging/.venv/.installed; then
  python3 -m venv packaging/.venv
  "$tools/pip" install --quiet --disable-pip-version-check --requirement packaging/requirements.txt
  cp packaging/requirements.txt packaging/.venv/.installed
fi
