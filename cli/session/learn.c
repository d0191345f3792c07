// --learn: which of the paths that the session looked for in vain exist outside. They are looked at only once it has
// ended, and only the person is told, so the agent learns nothing of what is there.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/audit_report.h"
#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/redact/keys.h"
#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_NOTED = 100000, MAX_TOLD = 20, MAX_RECORDED = 200 };

void session_take_missing(Session *session, Message *event) {
    const char *path = wire_get_text(event);
    if (!session->missing)
        session->missing = json_object();
    if (json_object_size(session->missing) < MAX_NOTED && path[0] == '/')
        json_object_set_new_nocheck(session->missing, path, json_true());
}

// Its real path, if the caller has it and the session does not. Else NULL.
static char *find_outside(const Session *session, const char *path) {
    if (access(path, R_OK) != 0)
        return NULL;
    AUTO_FREE char *real = agent_paths_resolve(path, &(Error){0});
    if (!real || session_can_see(session, real) || path_below(real, LAYOUT_STATE) || path_below(real, LAYOUT_RUN))
        return NULL;
    // Programs look in each folder above the project.
    return path_below(session->place.project, real) ? NULL : TAKE(real);
}

// Inside, ~ is the account's home, so sharing the caller's file would not help.
static char *find_in_callers_home(const Session *session, const char *path) {
    const char *name = path_below(path, session->project.home);
    AUTO_FREE char *callers = name && name[0] ? path_join(caller_home(), name) : NULL;
    struct stat status;
    if (!callers || stat(callers, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    return keys_may_lie_in(callers) ? NULL : TAKE(callers);
}

// A path sorts before all that it holds, though perhaps not just before.
static bool holds_a_later(const StringList *sorted, size_t index) {
    const char *folder = sorted->items[index];
    for (size_t i = index + 1; i < sorted->count && text_starts_with(sorted->items[i], folder); i++)
        if (path_below(sorted->items[i], folder))
            return true;
    return false;
}

// The option that would give the session this path, or NULL if none should be suggested.
static const char *choose_option(const char *path) {
    struct stat status;
    if (lstat(path, &status) != 0 || keys_lie_at(path))
        return NULL;
    if (S_ISSOCK(status.st_mode))
        return "--socket";
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return "--device";
    return keys_may_lie_in(path) ? NULL : "--read";
}

static void report_path(const Session *session, const char *path, bool is_told) {
    const char *option = choose_option(path);
    AUTO_FREE char *word = text_quote_word(path);
    if (is_told && option)
        output_notice("it looked for %s, which is outside the sandbox; to share it, add %s %s", path, option, word);
    else if (is_told)
        output_notice("it looked for %s, which is outside the sandbox, and may hold keys", path);
    json_t *fields = json_pack("{s:o}", "path", json_from_text(path));
    if (option && strcmp(option, "--read") == 0)
        json_object_set_new(fields, "share", json_from_text(path));
    audit_report(AUDIT_FILE_MISSING, session->service.id, session->plan.project, fields);
}

bool session_report_missing(Session *session, Error *error) {
    if (!session->options.learn)
        return true;
    AUTO_LIST StringList outside = {0};
    size_t told = 0;
    const char *path = NULL;
    const json_t *unused = NULL;
    json_object_foreach(session->missing, path, unused) {
        AUTO_FREE char *dotfile = find_in_callers_home(session, path);
        if (dotfile && told++ < MAX_TOLD)
            output_notice("it looked in its own home for what you have at %s; to copy that in, link it into %s/home",
                          dotfile, caller_config_path());
        char *real = find_outside(session, path);
        if (real)
            list_adopt(&outside, real);
    }
    list_sort(&outside);
    size_t recorded = 0;
    for (size_t i = 0; i < outside.count && recorded < MAX_RECORDED; i++) {
        // Only the narrowest is named. That also passes over repeats.
        if (holds_a_later(&outside, i))
            continue;
        report_path(session, outside.items[i], told++ < MAX_TOLD);
        recorded++;
    }
    if (told == 0)
        output_notice("it looked for nothing that exists only outside the sandbox");
    else if (recorded > 0)
        output_notice("%s`sandvault policy suggest` prints a policy for what can be shared",
                      told > MAX_TOLD ? "there are more; " : "");
    return true;
}
