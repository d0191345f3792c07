#!/bin/sh
# From a fresh clone to a first command in a sandbox.
set -eu
as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

sh mk/dependencies.sh build
$MAKE --no-print-directory -s -j "$(getconf _NPROCESSORS_ONLN)" all manuals >/dev/null
as_root "$MAKE" --no-print-directory -s install PREFIX="$PREFIX"
sandvault=$PREFIX/bin/sandvault
as_root "$sandvault" setup --user "${SUDO_USER:-$(id -un)}"

demo=$(mktemp -d /tmp/sandvault-demo.XXXXXX)
trap 'rm -rf "$demo"' EXIT
mkdir -p "$demo/project/.git"
echo "not for agents" >"$demo/notes.txt"
chmod 755 "$demo"
chmod 644 "$demo/notes.txt"
printf '\nA first command, in the throwaway project %s:\n' "$demo/project"
# shellcheck disable=SC2016
DEMO_API_KEY=made-up "$sandvault" run -C "$demo/project" --ephemeral --offline -- sh -c '
    try() {
        if (eval "$2") >/dev/null 2>&1; then echo "  could      $1"; else echo "  could not  $1"; fi
    }
    echo "  ran as     $(id -un)"
    try "write in the project" "echo hello >hello.txt"
    try "run the programs of the system" "ls /usr/bin"
    try "read a world-readable file beside the project" "cat ../notes.txt"
    try "see a key in your environment" "test -n \"\$DEMO_API_KEY\""
    try "signal the process that started it" "kill -0 $1"
' - $$
printf '\nNow, in a project of your own: sandvault shell\n'
