#!/bin/sh
# Usage, as root: provision.sh PACKAGE SHA256 FLEET_KEY|- [USER...]
# Installs a tarball or a .deb, sets it up and verifies it, or else puts back what was there. It prints
# {"changed": ..., "version": ...}. `sandvault fleet provision` and the Ansible role both run it.
set -eu
umask 022
PATH=/usr/sbin:/usr/bin:/sbin:/bin
# A Mac's sudo keeps HOME, where an older sandvault would leave files of root's.
HOME=~root
export PATH HOME LC_ALL=C DEBIAN_FRONTEND=noninteractive
unset SUDO_USER
given=$1 digest=$2 key=$3
shift 3
state=/var/lib/sandvault
[ "$(uname)" != Darwin ] || state=/var/db/sandvault
work=$(mktemp -d)
held=
trap 'rm -rf "$work" ${held:+"$held"}' EXIT
log=$work/log changed=false replaced=false

fail() {
    echo "$*" >&2
    exit 1
}

# Leaves the files in $new, and their names, relative to $root, in $work/files.
unpack() {
    cp "$given" "$work/package"
    found=$({ sha256sum || shasum -a 256; } <"$work/package" 2>/dev/null)
    [ "${found%% *}" = "$digest" ] || fail "the package arrived damaged; nothing was changed"
    new=$work/new
    mkdir "$new"
    if [ "$(head -c 7 "$work/package" | tr -dc '[:print:]')" = '!<arch>' ]; then
        kind=deb root=/
        mv "$work/package" "$work/package.deb"
        dpkg-deb -x "$work/package.deb" "$new" || fail "this host cannot unpack the .deb; nothing was changed"
        cli=/usr/bin/sandvault
    else
        kind=tarball root=/usr/local/
        tar -xzf "$work/package" -C "$new" --strip-components=1 --no-same-owner --no-same-permissions ||
            fail "the tarball cannot be unpacked; nothing was changed"
        cli=/usr/local/bin/sandvault
    fi
    [ -f "$new/${cli#"$root"}" ] || fail "the package does not hold a built sandvault; nothing was changed"
    (cd "$new" && find . -type f) >"$work/files"
}

is_installed() {
    if [ $kind = deb ]; then
        # dpkg may be set to leave out documentation, so only the programs are compared.
        [ "$(dpkg-query -W -f '${Version} ${db:Status-Status}' sandvault 2>/dev/null)" = \
            "$(dpkg-deb -f "$work/package.deb" Version) installed" ] || return 1
    fi
    while read -r file; do
        case $kind$file in deb./usr/share/* | deb./etc/*) continue ;; esac
        cmp -s "$new/$file" "$root$file" || return 1
    done <"$work/files"
}

# Usage: put_files FOLDER. Each appears whole, and a program that is running keeps its old file.
put_files() {
    (cd "$1" && find . -type f) | while read -r file; do
        mkdir -p "$root${file%/*}" && cp -p "$1/$file" "$root$file.new" && mv -f "$root$file.new" "$root$file" || exit
    done
}

keep_old() {
    mkdir "$work/old"
    # Every program there is copied by `setup`, so one that the new version lacks has to go.
    if [ $kind = tarball ] && [ -d "${root}libexec/sandvault" ]; then
        (cd "$root" && find ./libexec/sandvault -type f) | grep -vxFf "$work/files" >"$work/stale" || true
    fi
    touch "$work/stale"
    cat "$work/files" "$work/stale" | while read -r file; do
        [ ! -f "$root$file" ] || { mkdir -p "$work/old/${file%/*}" && cp -p "$root$file" "$work/old/$file"; } || exit
    done
}

# Usage: remove_files LIST
remove_files() {
    while read -r file; do rm -f "$root$file" "$root$file.new"; done <"$1"
}

# apt is asked only for the libraries that the package needs and the host lacks.
install_deb() {
    dpkg -i "$1" || apt-get install -y -q --no-install-recommends --reinstall --allow-downgrades "$1"
}

install_new() {
    replaced=true changed=true
    if [ $kind = deb ]; then install_deb "$work/package.deb"; else put_files "$new" && remove_files "$work/stale"; fi
}

put_back() {
    [ "$was_set_up" = true ] || "$cli" uninstall --yes || true
    if [ $kind = deb ] && [ ! -f "$work/old/usr/bin/sandvault" ]; then
        dpkg --remove sandvault
    elif [ $kind = tarball ] || [ ! -f "$state/provisioned.deb" ] || ! install_deb "$state/provisioned.deb"; then
        remove_files "$work/files"
        put_files "$work/old" || return
    fi
    [ "$was_set_up" = true ] || return 0
    for old in "$cli" /usr/local/bin/sandvault /usr/bin/sandvault /opt/homebrew/bin/sandvault; do
        [ ! -x "$old" ] || { "$old" setup && return; }
    done
    return 1
}

# Usage: step NAME COMMAND...
step() {
    name=$1
    shift
    "$@" </dev/null >"$log" 2>&1 && return
    cause=$({ grep '^FAIL' "$log" || tail -n 2 "$log"; } | head -n 2 | tr -s ' \n' ' ')
    outcome=
    if [ $replaced = true ]; then
        outcome="(it is back as it was)"
        put_back </dev/null >"$log" 2>&1 || outcome="(and it could not be put back: $(tail -n 1 "$log"))"
    fi
    fail "$name failed: $cause$outcome"
}

# `setup` mends only what --quick checks. An older release has no such flag, and checks no more than that.
is_whole() {
    "$cli" doctor --quick >/dev/null 2>&1 || { [ $? = 125 ] && "$cli" doctor >/dev/null 2>&1; }
}

is_enrolled() {
    [ "$1" = root ] || id -Gn "$1" | tr ' ' '\n' | grep -qx sandvault
}

# Usage: lock PATH. A run outlives its connection, and a host may be listed twice. macOS has no flock.
lock() {
    until ln -s $$ "$1" 2>/dev/null; do
        holder=$(readlink "$1") || { [ -w "${1%/*}" ] && [ ! -e "$1" ]; } || fail "cannot make $1; nothing was changed"
        [ -z "$holder" ] || kill -0 "$holder" 2>/dev/null || rm -f "$1"
        sleep 1
    done
    held=$1
}

unpack
lock /var/run/sandvault-provision.lock
for user; do
    id "$user" >/dev/null 2>&1 || fail "there is no user $user; nothing was changed"
    is_enrolled "$user" || changed=true
    set -- "$@" --user "$user"
    shift
done
was_set_up=false
[ ! -x "$state/programs/sandvault" ] || was_set_up=true
# From a folder that is no project, so that no policy file there plays a part.
cd /
if ! is_installed; then
    keep_old
    step installing install_new
fi
if [ $changed = true ] || ! cmp -s "$cli" "$state/programs/sandvault" || ! is_whole; then
    changed=true
    step setup "$cli" setup "$@"
fi
step verify "$cli" verify
if [ "$key" != - ]; then
    step joining "$cli" fleet join "$key"
    grep -q already "$log" || changed=true
fi
[ $kind = tarball ] || cmp -s "$work/package.deb" "$state/provisioned.deb" || cp "$work/package.deb" "$state/provisioned.deb"
version=$("$cli" --version)
echo "{\"changed\": $changed, \"version\": \"${version##* }\"}"
