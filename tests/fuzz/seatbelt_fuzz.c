// A line of the system log, in which the agent chooses names; and GLOB/NAME, where the regular expression must match
// whatever fnmatch does; and a profile, from which the fallback must take every refused rule and no denial.
#include <fnmatch.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "helper/supervisor/seatbelt_denial.h"
#include "lib/seatbelt/fallback.h"
#include "lib/seatbelt/regex.h"
#include "tests/fuzz/fuzz.h"

enum { LONGEST_GLOB = 24 };

static void compare(const char *glob, const char *name) {
    AUTO_BUFFER Buffer text = {0};
    buffer_append_text(&text, "^");
    regex_append_glob(&text, glob);
    buffer_append_text(&text, "$");
    regex_t compiled;
    fuzz_require(regcomp(&compiled, text.data, REG_EXTENDED | REG_NOSUB) == 0);
    fuzz_require(fnmatch(glob, name, 0) != 0 || regexec(&compiled, name, 0, NULL, 0) == 0);
    regfree(&compiled);
}

static bool accepts(const char *profile, const void *refused) {
    return strstr(profile, refused) == NULL;
}

static size_t count_denials(const char *profile) {
    size_t count = 0;
    for (const char *at = profile; (at = strstr(at, "\n(deny ")); at++)
        count++;
    return count;
}

static void fall_back(const char *profile) {
    free(seatbelt_without_optional(profile));
    AUTO_LIST StringList warnings = {0};
    AUTO_FREE char *smaller = seatbelt_without_refused(profile, accepts, "NEW", &warnings);
    if (accepts(profile, "NEW"))
        fuzz_require(strcmp(smaller, profile) == 0);
    // An allow rule cannot be the first, so taking one away never moves a denial to the start.
    if (strncmp(profile, "(version 1)\n", strlen("(version 1)\n")) == 0)
        fuzz_require(count_denials(smaller) >= count_denials(profile));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const Plan plan = {.shares = {{"/project"}}, .share_count = 1};
    AUTO_BUFFER Buffer text = {0};
    buffer_append(&text, data, size);
    fall_back(buffer_text(&text));
    AUTO_DENIAL Denial denial = {0};
    if (denial_parse(text.data, &denial))
        free(denial_explain(&denial, &plan));
    char *name = strchr(text.data, '/');
    // A class as the end of a range means what each C library likes.
    if (name && name - text.data <= LONGEST_GLOB && !strstr(text.data, "-[") && !strchr(name + 1, '/')) {
        *name = '\0';
        compare(text.data, name + 1);
    }
    return 0;
}
