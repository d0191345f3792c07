#!/bin/sh
# pnpm refuses a node_modules that was filled from another store, and macOS cannot show the account's store at the path
# of yours. So while pnpm runs, its record names the one, and at other times the other.
folders=$PATH:/usr/bin
real=$(PATH=${folders##*"${0%/*}:"} && command -v pnpm) || {
    echo "pnpm: command not found" >&2
    exit 127
}
[ -z "$SANDVAULT_PNPM_RUNS" ] || exec "$real" "$@"
# shellcheck disable=SC2154
own=$pnpm_config_store_dir
export SANDVAULT_PNPM_RUNS=1 npm_config_store_dir="$own"

# swap OLD NEW
swap() {
    folder=$PWD
    while [ -n "$folder" ] && [ ! -f "$folder/node_modules/.modules.yaml" ]; do folder=${folder%/*}; done
    record=$folder/node_modules/.modules.yaml
    [ -w "$record" ] || return 0
    text=$(OLD=$1 NEW=$2 awk '/storeDir/ && (at = index($0, ENVIRON["OLD"])) {
        $0 = substr($0, 1, at - 1) ENVIRON["NEW"] substr($0, at + length(ENVIRON["OLD"])) } 1' "$record") || return 0
    printf '%s\n' "$text" >"$record"
}

# A script, such as a dev server, may run for hours, and does not look at the store.
case $1 in
run | exec | start | test | dev | build | dlx) exec "$real" "$@" ;;
esac
trap 'swap "$own" "$SANDVAULT_PNPM_STORE"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM
swap "$SANDVAULT_PNPM_STORE" "$own"
"$real" "$@"
