# shellcheck shell=bash
# What the suites share: installing their tools, a scratch home, and waiting on a condition.

: "${AUTOHAND:?run this suite through tests/interop/run}"
: "${INTEROP_CACHE:?run this suite through tests/interop/run}"
REPOSITORY=$PWD

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# use_conda NAME SPEC...: puts conda-forge packages on PATH, installing them unless they are cached.
use_conda() {
    local prefix=$INTEROP_CACHE/conda-$1
    shift
    if [ "$(cat "$prefix/.installed" 2>/dev/null)" != "$*" ]; then
        command -v micromamba >/dev/null ||
            fail "micromamba is not on PATH. Install it; this suite gets $* from conda-forge."
        rm -rf "$prefix"
        micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "$@"
        echo "$*" >"$prefix/.installed"
    fi
    PATH=$prefix/bin:$PATH
}

# use_python NAME REQUIREMENTS: puts a virtual environment with those packages on PATH.
use_python() {
    local prefix=$INTEROP_CACHE/python-$1
    if ! cmp -s "$2" "$prefix/.installed"; then
        python3 -m venv --clear "$prefix"
        "$prefix/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
        cp "$2" "$prefix/.installed"
    fi
    PATH=$prefix/bin:$PATH
}

# install_node_modules FOLDER: installs what the folder's lock file lists.
install_node_modules() {
    local stamp=$1/node_modules/.installed
    if ! cmp -s "$1/package-lock.json" "$stamp"; then
        (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error)
        cp "$1/package-lock.json" "$stamp"
    fi
}

# Moves to an empty workspace with a home of its own, and with `autohand` on PATH. Install tools
# first, because package managers read their settings from the real home.
enter_scratch() {
    SCRATCH=$(cd "$(mktemp -d)" && pwd -P)
    mkdir "$SCRATCH"/{bin,home,workspace}
    ln -s "$(cd "$(dirname "$AUTOHAND")" && pwd)/$(basename "$AUTOHAND")" "$SCRATCH/bin/autohand"
    export HOME=$SCRATCH/home AUTOHAND_HOME=$SCRATCH/home/.autohand PATH=$SCRATCH/bin:$PATH
    unset XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME
    trap leave_scratch EXIT
    cd "$SCRATCH/workspace" || exit
}

leave_scratch() {
    # Clients go first, or they would start the daemon again.
    stop_background
    autohand daemon stop >/dev/null
    cd "$REPOSITORY" && rm -rf "$SCRATCH"
}

# start_background LOG COMMAND...: runs one command at a time, in a process group of its own.
start_background() {
    : >"$1"
    set -m
    "${@:2}" </dev/null >>"$1" 2>&1 &
    BACKGROUND=$!
    set +m
}

stop_background() {
    [ -n "${BACKGROUND:-}" ] || return 0
    kill -- "-$BACKGROUND" 2>/dev/null || true
    wait "$BACKGROUND" 2>/dev/null || true
    eventually has_background_ended || kill -KILL -- "-$BACKGROUND"
    BACKGROUND=
}

has_background_ended() {
    ! kill -0 -- "-$BACKGROUND" 2>/dev/null
}

# eventually COMMAND...: repeats the command until it succeeds, for up to a minute.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        [ "$SECONDS" -lt "$deadline" ] || return 1
        sleep 0.05
    done
}
