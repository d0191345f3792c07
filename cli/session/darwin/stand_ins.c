// Programs of ours that come first on PATH, in place of those of macOS that cannot work under Seatbelt.
#include <sys/stat.h>

#include "cli/session/steps.h"
#include "cli/simulator/call.h"
#include "lib/base/embedded.h"
#include "lib/base/layout.h"

// A session without the preset has it too, so that simctl fails with the way to turn it on.
static void add_xcrun(SeedFiles *seed_files) {
    const char *start = embedded_find("helper/inside/guest/seed_files/xcrun.sh")->text;
    AUTO_FREE char *script = string_format("%sexec " XCRUN " \"$@\"\n", start);
    seed_files_add_text(seed_files, "@/bin/xcrun", 0755, script);
}

bool session_seed_stand_ins(Session *session, Error *error) {
    static const char *const links[] = {"@/bin/ps", "@/bin/pgrep", "@/bin/pkill"};
    const Policy *policy = &session->loaded.policy;
    if (policy->simulator.number || !policy->unconfined.number)
        add_xcrun(&session->launch.seed_files);
    if (policy->unconfined.number)
        return true;
    for (size_t i = 0; i < COUNT_OF(links); i++)
        seed_files_add_text(&session->launch.seed_files, links[i], S_IFLNK, LAYOUT_PROGRAMS "/sandvault-ps");
    return true;
}
