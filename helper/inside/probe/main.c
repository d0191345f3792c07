// sandvault-probe DECOY=TARGET...: makes each attempt for `sandvault verify`, and prints how each went as JSON.
// It does the same inside the sandbox and outside, and has no privilege in either place.
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "helper/inside/probe/attempt.h"
#include "lib/base/json.h"

static void make_all(const Attempt *attempts, const StringList *decoys, json_t *results) {
    for (const Attempt *attempt = attempts; attempt->check; attempt++) {
        const char *target = variables_get(decoys, attempt->decoy);
        errno = 0;
        bool succeeded = target && attempt->make(target);
        json_object_set_new(results, attempt->check,
                            json_pack("{ss sb ss sb}", "action", attempt->action, "succeeded", succeeded, "reason",
                                      succeeded || !errno ? "" : strerror(errno), "host_may_forbid",
                                      attempt->host_may_forbid));
    }
}

int main(int argc, char **argv) {
    signal(SIGPIPE, SIG_IGN);
    StringList decoys = {argv + 1, argc > 0 ? (size_t)argc - 1 : 0};
    json_t *results = json_object();
    make_all(common_attempts, &decoys, results);
    make_all(platform_attempts, &decoys, results);
    _exit(json_dumpf(results, stdout, JSON_COMPACT) != 0 || fflush(stdout) != 0);
}
