# Sourced by tests/run. It gives the tests a Docker engine, in TOOLCRIB_TEST_DOCKER, and their images.
# The engine is the one that answers or, for root, one of its own that ends with the shell.

stop_docker() {
  kill "$docker_pid" && wait "$docker_pid" || true
  rm -rf "$docker_folder" 2>/dev/null || true
}

start_docker() {
  docker_folder=$(mktemp -d)
  export DOCKER_HOST=unix://$docker_folder/docker.sock
  dockerd --data-root "$docker_folder/data" --exec-root "$docker_folder/run" --pidfile "$docker_folder/pid" \
    --host "$DOCKER_HOST" --iptables=false --ip-forward=false --ip-masq=false --bridge=none >"$docker_folder/log" 2>&1 &
  docker_pid=$!
  trap stop_docker EXIT
  for _ in $(seq 120); do
    docker version >/dev/null 2>&1 && return
    sleep 0.5
  done
  tail "$docker_folder/log" >&2
  return 1
}

# Makes the image toolcrib-test-$1 of busybox, the program $2 with its libraries, and any further folders.
make_image() {
  local name=$1 program root
  program=$(readlink -f "$2") root=$(mktemp -d)
  shift 2
  mkdir -p "$root/bin" "$root/tmp" "$root/usr/bin" "$root/usr/lib"
  cp "$(command -v busybox)" "$root/bin"
  for applet in $(busybox --list); do [ -e "$root/bin/$applet" ] || ln -s busybox "$root/bin/$applet"; done
  cp "$program" "$root/usr/bin/$name"
  { find "$program" "$@" -type f \( -name '*.so' -o -path "$program" \) -exec ldd {} + 2>/dev/null || true; } |
    awk '/^\t/ { for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' | sort -u | while read -r library; do
    case $library in
      # The program looks for it from where it is itself.
      */../lib/*) cp -L "$library" "$root/usr/lib" ;;
      *) cp --parents -L "$library" "$root" ;;
    esac
  done
  for folder; do cp --parents -r "$folder" "$root"; done
  chmod -R a+rX "$root"
  tar -C "$root" -c . | docker import - "toolcrib-test-$name" >/dev/null
  rm -rf "$root"
}

provide_docker() {
  PATH=$PATH:/usr/sbin
  if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    local wanted=()
    { docker version >/dev/null 2>&1 || command -v dockerd >/dev/null; } || wanted+=(docker.io)
    command -v busybox >/dev/null || wanted+=(busybox-static)
    command -v docker-registry >/dev/null || wanted+=(docker-registry)
    [ -x /usr/bin/python3 ] || wanted+=(python3)
    [ "${#wanted[@]}" = 0 ] || install_packages "${wanted[@]}"
    docker version >/dev/null 2>&1 || start_docker
  fi
  { docker version && command -v busybox && [ -x /usr/bin/python3 ]; } >/dev/null 2>&1 || return 0
  make_image bash "$(command -v bash)"
  make_image node "$(node -p process.execPath)"
  make_image python3 /usr/bin/python3 "$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
  export TOOLCRIB_TEST_DOCKER=${DOCKER_HOST:-unix:///var/run/docker.sock}
}

# From Debian, without starting the services that they bring.
install_packages() {
  local policy=/usr/sbin/policy-rc.d status=0
  if [ -e $policy ]; then policy=; else printf '#!/bin/sh\nexit 101\n' >$policy && chmod +x $policy; fi
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null || status=$?
  [ -z "$policy" ] || rm $policy
  return $status
}
