// On macOS a redacted file looks absent, so its stand-in's values come as variables. Every reader of dotenv files lets
// the environment win, and does without a file that is not there.
#include <fnmatch.h>
#include <string.h>

#include "cli/session/steps.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/wildcard.h"
#include "lib/dotenv/dotenv.h"
#include "lib/policy/keys.h"

// As in most readers, the first that has a name gives its value.
static const char *const precedence[] = {".env.local", ".env", "*"};

// In a file these reach one program. In the environment, a placeholder for one would break every program.
static const char *const passed_over[] = {"DYLD_*", "LD_*",  "GIT_*", "*_OPTIONS", "*_PROXY",
                                          "*PATH",  "SSL_*", "ENV",   "BASH_ENV",  "XDG_*"};

static bool may_set(const Session *session, const char *name) {
    if (wildcard_any_matches(passed_over, COUNT_OF(passed_over), name, FNM_CASEFOLD))
        return false;
    // The agent would take a placeholder for its own key, and not log in.
    const Policy *policy = &session->loaded.policy;
    for (const Secret *secret = policy->secrets.items; secret < policy->secrets.items + policy->secrets.count; secret++)
        if (strcmp(secret->name, name) == 0 || (secret->url_env.text && strcmp(secret->url_env.text, name) == 0))
            return false;
    return key_check_variable(name, NULL, &(Error){0});
}

// A stand-in keeps a value such as ${OTHER}.
static const char *expand(const Dotenv *file, const char *value) {
    if (!text_starts_with(value, "${"))
        return value;
    AUTO_FREE char *name = string_format("%.*s", (int)strcspn(value + strlen("${"), "}"), value + strlen("${"));
    const DotenvEntry *other = dotenv_find(file, name);
    return other ? other->value : value;
}

static void set_variables(Session *session, const StandIn *stand_in) {
    AUTO_DOTENV Dotenv file = {0};
    dotenv_parse(buffer_text(&stand_in->contents), &file);
    // Of two defaults for one name, the earlier counts.
    for (size_t i = 0; i < file.name_count; i++) {
        const DotenvEntry *entry = file.by_name[i];
        if (may_set(session, entry->name))
            list_adopt(&session->launch.seed_files.variables,
                       string_format("%s=%s", entry->name, expand(&file, entry->value)));
    }
}

// Those in the folder where the session starts come first, and then those above it.
void session_set_redacted_variables(Session *session) {
    const Redactions *redactions = &session->redactions;
    AUTO_FREE char *folder = string_copy(session->launch.directory);
    for (; plan_find_share(&session->plan, folder); path_go_up(folder)) {
        for (size_t rank = 0; rank < COUNT_OF(precedence); rank++) {
            for (const StandIn *each = redactions->waiting; each < redactions->waiting + redactions->waiting_count;
                 each++) {
                const char *name = path_below(each->path, folder);
                if (name && each->kind == STAND_IN_DOTENV && fnmatch(precedence[rank], name, FNM_PATHNAME) == 0)
                    set_variables(session, each);
            }
        }
    }
}
