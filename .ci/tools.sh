# shellcheck shell=bash
# Installs tools for the checks and the benchmarks, once, under .ci/tools. Source it from the project's root.

export FIRSTLOOK_TOOLS=${FIRSTLOOK_TOOLS:-$PWD/.ci/tools}
export PATH="$FIRSTLOOK_TOOLS/python/bin:$FIRSTLOOK_TOOLS/conda/bin:$FIRSTLOOK_TOOLS/node_modules/.bin:$PATH"
mkdir -p "$FIRSTLOOK_TOOLS"

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# Runs a command unless it has succeeded before.
once() {
  local stamp
  stamp=$FIRSTLOOK_TOOLS/done-$(cksum <<<"$*" | cut -d' ' -f1)
  [ -e "$stamp" ] || { "$@" && touch "$stamp"; }
}

need_debian() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

need_conda() {
  command -v micromamba >/dev/null || { echo "micromamba must be on the PATH" >&2 && return 1; }
  [ -d "$FIRSTLOOK_TOOLS/conda" ] || micromamba create -y -q -p "$FIRSTLOOK_TOOLS/conda"
  once micromamba install -y -q -p "$FIRSTLOOK_TOOLS/conda" -c conda-forge "$@"
}

need_python() {
  [ -d "$FIRSTLOOK_TOOLS/python" ] || python3 -m venv "$FIRSTLOOK_TOOLS/python"
  once "$FIRSTLOOK_TOOLS/python/bin/pip" install -q --disable-pip-version-check "$@"
}

need_node() {
  once npm install --prefix "$FIRSTLOOK_TOOLS" --silent --ignore-scripts --save-exact "$@"
}

# PostgreSQL refuses to run as root.
postgres_tool() {
  local tool
  tool=$(find /usr/lib/postgresql -name "$1" | sort -V | tail -n 1)
  if [ "$(id -u)" = 0 ]; then (cd / && runuser -u postgres -- "$tool" "${@:2}"); else "$tool" "${@:2}"; fi
}

# Starts a throwaway server with its data under $1, and sets TEST_POSTGRES_URL.
start_postgres() {
  local data=$1/postgres port
  port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
  mkdir "$data"
  [ "$(id -u)" != 0 ] || chown postgres "$data"
  postgres_tool initdb -D "$data" -U firstlook -A trust -E UTF8 --no-sync >/dev/null
  postgres_tool pg_ctl -D "$data" -l "$data/log" -w start -o "-p $port -h 127.0.0.1 -k $data -N 300 -F" >/dev/null
  export TEST_POSTGRES_URL=postgres://firstlook@127.0.0.1:$port/postgres
}

stop_postgres() {
  [ ! -e "$1/postgres/postmaster.pid" ] || postgres_tool pg_ctl -D "$1/postgres" -m immediate stop >/dev/null
}
