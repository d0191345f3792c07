// sandvault-probe DECOY=TARGET...: makes each attempt for `sandvault verify`, and prints how each went as JSON.
// sandvault-probe act VERB PATH TEXT...: does what an agent might, for the checks that verify judges from outside.
// It does the same inside the sandbox and outside, and has no privilege in either place.
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "helper/inside/probe/acts.h"
#include "helper/inside/probe/attempt.h"
#include "lib/base/json.h"

// An attempt that was given no decoy is not made, and counts as failed.
static json_t *make_attempt(const Attempt *attempt, const StringList *decoys) {
    const char *target = variables_get(decoys, attempt->decoy);
    errno = 0;
    bool succeeded = false;
    if (target)
        succeeded = attempt->make(target);
    const char *reason = succeeded || !errno ? "" : strerror(errno);
    return json_pack("{ss sb ss sb}", "action", attempt->action, "succeeded", succeeded, "reason", reason,
                     "host_may_forbid", attempt->host_may_forbid);
}

static void make_all(const Attempt *attempts, const StringList *decoys, json_t *results) {
    for (const Attempt *attempt = attempts; attempt->check; attempt++)
        json_object_set_new(results, attempt->check, make_attempt(attempt, decoys));
}

// It leaves by _exit, since LeakSanitizer cannot run inside.
int main(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN);
    if (argc > 1 && strcmp(argv[1], DECOY_ACT) == 0)
        _exit(acts_perform(argv + 2, (size_t)argc - 2) ? 0 : 1);
    StringList decoys = {.items = argv + 1, .count = argc > 0 ? (size_t)argc - 1 : 0};
    json_t *results = json_object();
    make_all(common_attempts, &decoys, results);
    make_all(platform_attempts, &decoys, results);
    if (json_dumpf(results, stdout, JSON_COMPACT) != 0)
        _exit(1);
    if (fflush(stdout) != 0)
        _exit(1);
    _exit(0);
}
