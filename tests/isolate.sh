#!/bin/bash
# Usage: isolate.sh PREFIX COMMAND...
# Runs COMMAND as root on a throwaway copy of this machine, with no network, where PREFIX is installed as /usr/local.
# The source tree is the working directory there, read-only, as /run/source and at no other path.
# With PREFIX "" nothing is installed.
set -euo pipefail

outside() {
    if [ "$(id -u)" != 0 ]; then
        exec sudo --preserve-env=SANITIZE,PART,SEEDS env "PATH=$PATH" "$0" "$@"
    fi
    scratch=$(mktemp -d "${SCRATCH:-/var/tmp}/sandvault-test.XXXXXX")
    trap 'rm -rf --one-file-system "$scratch"' EXIT
    unshare --mount --net --pid --uts --ipc --fork --kill-child --mount-proc "$0" --inside "$scratch" "$@"
}

inside() {
    local scratch=$1 prefix=$2 folder layer lower nested=${ISOLATED:-}
    shift 2
    export PATH=/usr/local/bin:$PATH:/usr/sbin:/sbin HOME=/root ISOLATED=1 PYTHONDONTWRITEBYTECODE=1
    unset SUDO_USER XDG_CONFIG_HOME XDG_STATE_HOME TMPDIR http_proxy https_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
    umask 022
    ip link set lo up
    local source
    source=$(cd "$(dirname "$0")/.." && pwd)
    for folder in /etc /var/lib /var/log /usr/local /root; do
        layer=$scratch/layers$folder
        mkdir -p "$layer/upper" "$layer/work"
        chmod --reference="$folder" "$layer/upper"
        lower=$folder
        # Overlays stack only so deep. A plain bind of the parent shows what lies under the outer machine's.
        if [ -n "$nested" ]; then
            mkdir "$layer/parent"
            mount -n --bind "$(dirname "$folder")" "$layer/parent"
            lower=$layer/parent/${folder##*/}
        fi
        mount -n -t overlay overlay -o "lowerdir=$lower,upperdir=$layer/upper,workdir=$layer/work,volatile" "$folder"
    done
    rm -rf /etc/sandvault /var/lib/sandvault /var/log/sandvault /root/.config/sandvault /root/.local/state/sandvault
    sed -i -E '/^(_sandvault-|sandvault[:-]|sv-.*-[0-9]+:)/d' /etc/passwd /etc/shadow /etc/group /etc/gshadow
    [ -z "$prefix" ] || cp -R --remove-destination "$prefix/." /usr/local
    mkdir "$scratch/run" "$scratch/home" "$scratch/tmp" "$scratch/var-tmp"
    chmod 1777 "$scratch/tmp" "$scratch/var-tmp"
    mount -n -t tmpfs -o mode=755 tmpfs "$scratch/run"
    mkdir "$scratch/run/source"
    mount -n --bind -o ro "$source" "$scratch/run/source"
    mount -n --rbind "$scratch/run" /run
    mount -n --bind "$scratch/home" /home
    # By relative paths, since either mount may cover the scratch folder.
    cd "$scratch"
    mount -n --no-canonicalize --bind tmp /tmp
    mount -n --no-canonicalize --bind var-tmp /var/tmp
    cd /run/source
    # Programs under build/ remember the tree's own path. The mounts above hide a tree in /home or /tmp. This hides one
    # anywhere else, so that no test depends on where the tree is.
    if [ -z "$nested" ] && [ -d "$source" ]; then
        mount -n -t tmpfs -o ro,mode=755 tmpfs "$source"
    fi
    # Control groups are the one thing shared with the real machine. The helper's sweep removes ours.
    trap '[ ! -d /run/sandvault ] || { sandvault setup; sandvault uninstall; } >/dev/null 2>&1 || true' EXIT
    # Under nohup, every test would otherwise inherit a SIGHUP that is ignored.
    env --default-signal "$@"
}

if [ "${1:-}" = --inside ]; then
    shift
    inside "$@"
else
    outside "$@"
fi
