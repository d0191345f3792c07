#include "helper/supervisor/seatbelt_denial.h"

#include <string.h>

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/seatbelt/names.h"

// The message is "Sandbox: PROGRAM(PID) deny(1) OPERATION TARGET", and on a line of its own, the rule's tag.
bool denial_parse(const char *line, Denial *denial) {
    AUTO_JSON *event = json_loads(line, 0, NULL);
    const char *program = strstr(json_text_at(event, "eventMessage"), "Sandbox: ");
    const char *verdict = program ? strstr(program, ") deny(") : NULL;
    const char *operation = verdict ? strchr(verdict + 2, ' ') : NULL;
    if (!operation)
        return false;
    program += strlen("Sandbox: ");
    while (verdict > program && *verdict != '(')
        verdict--;
    size_t length = strcspn(++operation, " \n");
    const char *target = operation + length + (operation[length] == ' '), *tag = strrchr(target, '\n');
    size_t target_length =
        tag && text_starts_with(tag + 1, SEATBELT_TAG_PREFIX) ? (size_t)(tag - target) : strlen(target);
    *denial =
        (Denial){string_format("%.*s", (int)(verdict - program), program),
                 string_format("%.*s", (int)length, operation), string_format("%.*s", (int)target_length, target)};
    return true;
}

char *denial_explain(const Denial *denial, const Plan *plan) {
    const char *target = denial->target, *port = strrchr(target, ':');
    bool changing = text_starts_with(denial->operation, "file-write");
    // The guest's own pass over the ACLs meets every hidden file. A failed look-up is no port to allow.
    if (text_starts_with(denial->program, "sandvault-guest") || (port && strcmp(port, ":53") == 0))
        return NULL;
    if (target[0] != '/' && port && strcmp(denial->operation, "network-bind") == 0)
        return string_format("%s may not listen on port %s; on macOS that needs a fixed port, and --publish",
                             denial->program, port + 1);
    if (target[0] != '/' && port && strcmp(denial->operation, "network-outbound") == 0)
        return string_format("%s may not connect straight to port %s; on macOS a program must use $HTTPS_PROXY, or "
                             "for this machine have --allow localhost:%s",
                             denial->program, port + 1, port + 1);
    if (target[0] != '/' || text_starts_with(target, "/dev/") ||
        !(changing || (strcmp(denial->operation, "file-read-data") == 0 && plan_find_share(plan, target))))
        return NULL;
    AUTO_FREE char *word = text_quote_word(target);
    return string_format("%s may not %s %s; see: sandvault why %s%s", denial->program, changing ? "change" : "read",
                         target, changing ? "--change " : "", word);
}

void denial_free(Denial *denial) {
    memory_release(&denial->program);
    memory_release(&denial->operation);
    memory_release(&denial->target);
}
