# Sourced by tests/run, after docker.sh. It installs the servers and the browser that tests start for themselves.
# What it cannot install is left out, and the tests that need it are skipped, except in CI.

can_install_packages() {
  [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null
}

# Installs the package named as the program $2, which is a path inside it, in a prefix of its own under $1.
from_conda_forge() {
  local name=${2##*/}
  command -v micromamba >/dev/null &&
    micromamba create --quiet --yes --prefix "$1/$name" --channel conda-forge "$name" >/dev/null &&
    ln -sf "../$name/$2" "$1/bin"
}

# conda-forge has no promtool. Debian's package is only unpacked, since installing it would set up a Prometheus server.
promtool_from_debian() (
  command -v apt-get >/dev/null || exit
  folder=$(mktemp -d) && cd "$folder" || exit
  trap 'rm -rf "$folder"' EXIT
  if can_install_packages; then apt-get update -qq; fi
  # Before Debian 13 it has no package of its own.
  { apt-get download -qq promtool || apt-get download -qq prometheus; } 2>/dev/null &&
    dpkg-deb --extract ./*.deb . && rm -f "$1/bin/promtool" && cp usr/bin/promtool "$1/bin"
)

# Puts valkey-server, nginx, actionlint, strace and promtool in $1/bin. One that cannot be installed is taken from PATH.
provide_programs() {
  local program name
  mkdir -p "$1/bin"
  for program in bin/valkey-server sbin/nginx bin/actionlint bin/strace promtool; do
    name=${program##*/}
    [ ! -x "$1/bin/$name" ] || continue
    if [ "$name" = promtool ]; then promtool_from_debian "$1"; else from_conda_forge "$1" "$program"; fi && continue
    if program=$(PATH=$PATH:/usr/sbin command -v "$name"); then
      ln -sf "$program" "$1/bin"
    else
      echo "$name is missing, and could not be installed" >&2
    fi
  done
}

provide_browser() {
  can_install_packages || return 0
  local wanted=()
  command -v chromium >/dev/null || wanted+=(chromium)
  [ -d /usr/share/fonts/truetype/dejavu ] || wanted+=(fonts-dejavu-core)
  [ "${#wanted[@]}" = 0 ] || install_packages "${wanted[@]}" || echo "${wanted[*]} could not be installed" >&2
}
