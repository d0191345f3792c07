#include "helper/supervisor/seatbelt_denial.h"

#include <string.h>

#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/seatbelt/names.h"

// The length of the target, without the line that holds the rule's tag. A file's name may have line breaks of its own.
static size_t measure_target(const char *target) {
    const char *last_break = strrchr(target, '\n');
    if (last_break && text_starts_with(last_break + 1, SEATBELT_TAG_PREFIX))
        return (size_t)(last_break - target);
    return strlen(target);
}

// The message is "Sandbox: PROGRAM(PID) deny(1) OPERATION TARGET", and on a line of its own, the rule's tag.
bool denial_parse(const char *line, Denial *denial) {
    AUTO_JSON *event = json_loads(line, 0, NULL);
    const char *program = strstr(json_text_at(event, "eventMessage"), "Sandbox: ");
    if (!program)
        return false;
    program += strlen("Sandbox: ");
    const char *verdict = strstr(program, ") deny(");
    if (!verdict)
        return false;
    const char *operation = strchr(verdict + strlen(") "), ' ');
    if (!operation)
        return false;
    operation++;
    // The program's name may hold brackets too, so its end is found by going back over the PID.
    const char *program_end = verdict;
    while (program_end > program && *program_end != '(')
        program_end--;
    size_t operation_length = strcspn(operation, " \n");
    const char *target = operation + operation_length;
    if (*target == ' ')
        target++;
    *denial = (Denial){
        .program = string_format("%.*s", (int)(program_end - program), program),
        .operation = string_format("%.*s", (int)operation_length, operation),
        .target = string_format("%.*s", (int)measure_target(target), target),
    };
    return true;
}

static char *explain_network_denial(const Denial *denial, const char *port) {
    if (strcmp(denial->operation, "network-bind") == 0)
        return string_format("%s may not listen on port %s; with strict ports or --offline that needs a fixed port, "
                             "and --publish",
                             denial->program, port);
    if (strcmp(denial->operation, "network-outbound") == 0)
        return string_format("%s may not connect straight to port %s; on macOS a program must use $HTTPS_PROXY, or "
                             "for this machine have --allow localhost:%s",
                             denial->program, port, port);
    return NULL;
}

// Programs try the system's sockets as a matter of course.
static bool may_be_own_socket(const char *path, const Plan *plan) {
    return plan_find_share(plan, path) || path_below(path, LAYOUT_ROOT "/tmp");
}

// Programs look for many files that they can do without, so a refused read is explained only within a share.
static char *explain_file_denial(const Denial *denial, const Plan *plan) {
    const char *path = denial->target;
    if (text_starts_with(denial->operation, "network-") && may_be_own_socket(path, plan))
        return string_format("%s may not use the socket %s; one in $TMPDIR always works", denial->program, path);
    if (text_starts_with(path, "/dev/"))
        return NULL;
    // Python tries to cache each module that it imports from a read-only folder, and does without.
    if (strstr(path, "/__pycache__"))
        return NULL;
    AUTO_FREE char *word = text_quote_word(path);
    if (text_starts_with(denial->operation, "file-write"))
        return string_format("%s may not change %s; see: sandvault why --change %s", denial->program, path, word);
    if (strcmp(denial->operation, "file-read-data") == 0 && plan_find_share(plan, path))
        return string_format("%s may not read %s; see: sandvault why %s", denial->program, path, word);
    return NULL;
}

char *denial_explain(const Denial *denial, const Plan *plan) {
    // The guest meets every hidden file when it repairs the ACLs.
    if (text_starts_with(denial->program, "sandvault-guest"))
        return NULL;
    // A refused name look-up is not mended by allowing its port.
    if (text_ends_with(denial->target, ":53"))
        return NULL;
    if (denial->target[0] == '/')
        return explain_file_denial(denial, plan);
    const char *colon = strrchr(denial->target, ':');
    if (colon)
        return explain_network_denial(denial, colon + 1);
    return NULL;
}

void denial_free(Denial *denial) {
    memory_release(&denial->program);
    memory_release(&denial->operation);
    memory_release(&denial->target);
}
