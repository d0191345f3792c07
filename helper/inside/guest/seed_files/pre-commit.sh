#!/bin/sh
# `pre-commit install` refuses to work while core.hooksPath is set, and here that leads git to the session's own hooks.
# `init-templatedir` writes the same files into a folder of our choosing.
folders=$PATH:/usr/bin
real=$(PATH=${folders##*"${0%/*}:"} && command -v pre-commit) || {
    echo "pre-commit: command not found" >&2
    exit 127
}
hooks=$(git rev-parse --git-path hooks 2>/dev/null)
case $1:$hooks in
install:"$HOME"/*/stand-ins/*) shift ;;
*) exec "$real" "$@" ;;
esac
installs_hooks=
for word; do
    shift
    case $word in
    --install-hooks) installs_hooks=1 ;;
    -f | --overwrite | --allow-missing-config) ;;
    *) set -- "$@" "$word" ;;
    esac
done
GIT_CONFIG_PARAMETERS="$GIT_CONFIG_PARAMETERS 'init.templateDir=${hooks%/*}'" "$real" init-templatedir "$@" "${hooks%/*}" || exit
[ -z "$installs_hooks" ] || exec "$real" install-hooks
