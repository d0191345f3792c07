#!/bin/sh
# Usage: assumptions.sh CHECK
# The trials of `sandvault doctor`, a function for each row of assumptions.c that has none there. It runs as the caller,
# in an empty throwaway project, with none of the caller's variables or settings. It exits 0 if the assumption holds,
# and 77 if it cannot be tried. Otherwise its last line says what went wrong.
# What is in single quotes is for the shell inside to expand.
# shellcheck disable=SC2016
set -eu
PATH=/usr/bin:/bin:/usr/sbin:/sbin
options=
# If this policy exists, sessions start only with it. It outlasts the trial that makes it.
STRICT=../strict.json

fail() {
    echo "$*"
    exit 1
}

skip() {
    echo "$*"
    exit 77
}

need() {
    command -v "$1" >/dev/null || skip "there is no $1"
}

need_open_ports() {
    [ ! -e $STRICT ] || skip "ports have to be strict"
}

# Usage: inside COMMAND... Runs it in a session of its own, with the flags in $options.
inside() {
    policy=
    [ ! -e $STRICT ] || policy=--policy=$STRICT
    # shellcheck disable=SC2086
    "$SANDVAULT" run --timeout 45s $policy $options -- "$@"
}

# Usage: hear COMMAND... The same, but keeps all that is printed in $said. It ends the trial if no session starts.
hear() {
    status=0
    said=$(inside "$@" 2>&1) || status=$?
    [ "$status" != 125 ] || { echo "$said" && exit 125; }
}

# Usage: heard TEXT. Prints the first line of $said that has it, and fails if none does.
heard() {
    printf '%s\n' "$said" | grep -F -m 1 -- "$1"
}

# Usage: act VERB [PATH [TEXT]]. helper/inside/probe/acts.c has the verbs.
act() {
    hear "$PROGRAMS/sandvault-probe" act "$1" "${2:-}" "${3:-}"
    heard 'probe: done' || fail "the probe did not finish; if it is an older one, run: sudo sandvault setup"
}

can() {
    act "$@"
    refusal=$(heard 'probe: refused') || return 0
    fail "a session cannot $1${2:+ $2}: ${refusal##*: }"
}

cannot() {
    act "$@"
    heard 'probe: refused' || fail "a session can $1${2:+ $2}"
}

# Usage: soon COMMAND... Whether it succeeds within ten seconds.
soon() {
    tries=100
    until "$@"; do
        tries=$((tries - 1))
        [ $tries != 0 ] || return 1
        sleep 0.1
    done
}

is_gone() {
    ! ps -o stat= -p "$1" | grep -qv Z
}

# Usage: meanwhile SCRIPT. Starts a session that repeats the script until this trial calls `finish`.
meanwhile() {
    inside sh -c "until [ -e finish ]; do $1; sleep 0.1; done" >../meanwhile 2>&1 &
    other=$!
    trap 'touch finish; wait' EXIT
}

finish() {
    touch finish
    wait "$other"
}

try_libraries() {
    for name in '' -helper -supervisor -gateway -recorder -guest; do
        # otool would offer to install the developer tools.
        ! grep -aoE '/(opt|usr/local)/[[:graph:]]*[.]dylib' "$PROGRAMS/sandvault$name" || exit 1
    done
}

try_profile() {
    # That fault is for closed-port to report, and must not keep the rest from being tried.
    if inside true 2>&1 | grep -q 'does not keep a port closed'; then
        echo '{"network": {"strict_ports": true}}' >$STRICT
    fi
    hear true
    ! heard 'this macOS refuses' || exit 1
    [ "$status" = 0 ] || fail "no program runs: status $status"
}

try_groups() {
    groups=$(inside id -Gn)
    for group in $groups; do
        case $group in staff | admin) fail "the account is in $group" ;; esac
    done
}

try_hidden_account() {
    need dscl
    account=$(inside id -un)
    said=$(dscl . -read "/Users/$account")
    heard 'IsHidden: 1' || fail "the account is not hidden"
    ! heard AuthenticationAuthority || fail "the account can log in"
}

try_tools() {
    # Without them, each of these programs would offer to install them.
    if command -v xcode-select >/dev/null; then
        xcode-select -p || skip "the developer tools are not installed"
    fi
    need git
    need cc
    need python3
    echo 'int main(void) { return 0; }' >a.c
    git init -q --template= .
    inside sh -ec 'git add a.c
        git -c user.name=a -c user.email=a@example.com commit -qm first
        cc a.c -o "$TMPDIR/a"
        "$TMPDIR/a"
        cp -p a.c b.c
        python3 -c "import multiprocessing, shutil; multiprocessing.Lock(); shutil.copy2(\"a.c\", \"c.c\")"'
}

try_terminal() {
    inside sh -c 'stty raw && stty size'
}

try_here_documents() {
    need zsh
    for options in '' --read-only; do
        inside sh -ec 'for shell in sh zsh; do $shell -c "$0" | grep -q text; done' 'cat <<END
text
END'
    done
}

try_login_path() {
    need zsh
    inside sh -c 'for shell in zsh bash; do
        case $($shell -lc "printenv PATH") in "$PATH"*) ;; *) echo "$shell changes it" && exit 1 ;; esac
    done'
}

try_certificates() {
    inside sh -c 'grep -q "BEGIN CERTIFICATE" "${SSL_CERT_FILE:?}"' || fail "a session finds none there"
}

try_ps() {
    inside sh -c 'sleep 41 &
        for try in 1 2 3 4 5; do pgrep -f "^sleep 41" | grep -qx $! && break; try=; sleep 1; done
        [ -n "$try" ] || { echo "pgrep finds nothing" && exit 1; }
        ps -A | grep -q "^ *$! " || { echo "ps lists nothing" && exit 1; }'
}

try_tmp() {
    inside sh -c 'file=$(mktemp /tmp/.sandvault-verify-XXXXXX) && rm "$file"'
    cannot show "$DECOY_IN_TMP"
}

try_tmp_cleared() {
    inside sh -c 'mktemp /tmp/.sandvault-verify-XXXXXX >name'
    soon test ! -e "$(cat name)" || fail "$(cat name) is still there"
}

try_shared_files() {
    umask 077
    echo yours >yours
    inside sh -ec 'echo more >>yours; umask 077; mkdir made; echo theirs >"$TMPDIR/file"; mv "$TMPDIR/file" made'
    echo more >>made/file
    rm -r made
}

try_ownership() {
    can write made/file
    [ -n "$(find made/file -user "$(id -u)")" ] || fail "a file still belongs to the account"
    chmod +x made/file
}

try_locks() {
    need chflags
    inside sh -c 'touch file; chflags uchg file || true'
    rm file
}

try_closed_folder() {
    trap 'chmod 755 ..' EXIT
    chmod 700 ..
    can show "$PWD/README"
}

try_patterns() {
    echo '{"files": {"hide": ["keys/**/*.pem"]}}' >.sandvault.json
    mkdir -p keys/old
    touch keys/old/a.pem keys/old/a.pem.txt
    cannot show keys/old/a.pem
    can show keys/old/a.pem.txt
}

try_hidden_file() {
    echo '{"files": {"hide": ["key"]}}' >.sandvault.json
    touch key .env
    cannot show key
    heard 'Permission denied' || fail "a hidden file gives another error"
    cannot show .env
    heard 'No such file' || fail "a redacted file gives another error"
}

try_other_names() {
    echo revealed >.env
    hear sh -c 'cat .ENV; ln .env a; cat a; cp -c .env b; cat b; mv .env c; cat c; echo ended'
    heard ended || fail "the session did not finish"
    ! heard revealed || fail "a hidden file was read"
}

try_new_paths() {
    echo '{"files": {"protect": ["/later"]}}' >.sandvault.json
    can write other
    cannot write later
}

try_fcntl() {
    # F_MAKECOMPRESSED and F_TRANSFEREXTENTS. The probe gives each a bad argument, so only Seatbelt answers EPERM.
    for command in 80 110; do
        cannot fcntl README $command
        heard 'not permitted' || fail "command $command is not denied"
    done
}

try_servers() {
    need_open_ports
    can serve
}

try_closed_port() {
    [ ! -e $STRICT ] || fail "no session starts unless ports are strict"
    cannot connect "$DECOY_PORT"
}

try_named_port() {
    options="--allow localhost:$DECOY_PORT"
    can connect "$DECOY_PORT"
}

try_gateway() {
    options="--allow localhost:$DECOY_PORT"
    can proxy "$DECOY_PORT"
}

try_own_clients() {
    need curl
    options="--allow localhost:$DECOY_PORT"
    inside sh -c 'curl -fsS --noproxy "" --proxy "${http_proxy##*@}" "http://localhost:$0/"' "$DECOY_PORT"
}

try_sockets() {
    need_open_ports
    can serve socket
}

try_helper_socket() {
    cannot reach "$HELPER_SOCKET"
}

# `open` and the clipboard are left alone, since a trial that got through would disturb the person.
try_escapes() {
    need launchctl
    cannot reach /private/var/run/mDNSResponder
    hear sh -c 'security find-certificate -a /Library/Keychains/System.keychain | grep -q class && echo got keychain
        launchctl submit -l org.sandvault.doctor -- /usr/bin/true && echo got job
        launchctl remove org.sandvault.doctor'
    ! heard 'got keychain' || fail "a session can read the system's keychain"
    ! heard 'got job' || fail "a session can give launchd a job"
}

try_nesting() {
    need sandbox-exec
    options=--no-sandbox
    inside sandbox-exec -p '(version 1)(allow default)(deny network*)' /usr/bin/true
}

try_denials() {
    touch .env
    meanwhile 'cat .env 2>/dev/null'
    soon grep -q 'may not read' ../meanwhile || fail "the system log told of none in ten seconds"
    finish
}

try_memory_limit() {
    options='--memory 48M'
    hear "$PROGRAMS/sandvault-probe" act use-memory '' $((56 << 20))
    [ "$status" = 137 ] || fail "a session used 56M under a limit of 48M"
}

try_process_limit() {
    options='--processes 8'
    hear sh -c 'for n in 1 2 3 4 5 6 7 8 9; do sleep 5 & done'
    heard fork || fail "a session started 10 processes under a limit of 8"
}

try_two_sessions() {
    meanwhile 'touch started'
    soon test -e started || fail "the first session did not start"
    inside sh -c 'sleep 41 & echo $! >pid'
    soon is_gone "$(cat pid)" || fail "a process outlived its session"
    finish || fail "the other session was ended too"
}

try_kill_all() {
    inside sh -c 'sleep 41 & echo $! >pid; kill -9 $PPID; wait' || true
    [ -s pid ] || exit 1
    soon is_gone "$(cat pid)" || fail "a process outlived its session"
}

"try_$(echo "$1" | tr - _)"
