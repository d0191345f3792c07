# shellcheck shell=sh
# Starts the shell "$1" so that its prompt names the sandbox.
here=$AGENT_ROOT/.sandvault
case ${1##*/} in
bash) exec "$1" --rcfile "$here/bashrc" ;;
zsh) exec env ZDOTDIR="$here" "$1" ;;
fish) exec "$1" --init-command "source \$AGENT_ROOT/.sandvault/prompt.fish" ;;
*) exec env PS1="$SANDVAULT_PROMPT\$ " "$1" ;;
esac
