_sandvault() {
    # Root's copy comes first, since PATH may start in a project, where an agent can leave a `sandvault`.
    local word program
    for program in {/var/lib,/private/var/db}/sandvault/programs/sandvault sandvault; do
        [[ -x $program ]] && break
    done
    COMPREPLY=()
    while IFS=$'\t' read -r word _; do
        COMPREPLY+=("$word")
    done < <(command "$program" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _sandvault sandvault
