function __sandvault_complete
    # Root's copy comes first, since PATH may start in a project, where an agent can leave a `sandvault`.
    set --local program
    for program in {/var/lib,/private/var/db}/sandvault/programs/sandvault sandvault
        test -x $program; and break
    end
    set --local before (commandline --current-process --tokenize --cut-at-cursor)
    set --local typed (commandline --current-token --cut-at-cursor)
    set --local offered (command $program complete -- $before[2..] "$typed" 2>/dev/null)
    if set --query offered[1]
        printf '%s\n' $offered
    else
        __fish_complete_path "$typed"
    end
end
complete --command sandvault --no-files --arguments '(__sandvault_complete)'
