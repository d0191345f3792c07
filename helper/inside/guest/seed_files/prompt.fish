functions --copy fish_prompt sandvault_own_prompt
function fish_prompt
    set --local own (sandvault_own_prompt | string collect)
    printf '%s%s' $SANDVAULT_PROMPT $own
end
