#compdef sandvault
_sandvault() {
    # Root's copy comes first, since PATH may start in a project, where an agent can leave a `sandvault`.
    local program
    for program in {/var/lib,/private/var/db}/sandvault/programs/sandvault sandvault; do
        [[ -x $program ]] && break
    done
    local -a offered
    offered=(${(f)"$(command "$program" complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#offered )); then
        offered=("${(@)offered/$'\t'/:}")
        _describe sandvault offered
    else
        _files
    fi
}
if [[ $funcstack[1] == _sandvault ]]; then _sandvault "$@"; else compdef _sandvault sandvault; fi
