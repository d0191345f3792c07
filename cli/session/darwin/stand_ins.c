// Programs of ours that come first on PATH, in place of those of macOS that cannot work under Seatbelt.
#include <sys/stat.h>

#include "cli/session/steps.h"
#include "lib/base/layout.h"

bool session_seed_stand_ins(Session *session, Error *error) {
    static const char *const links[] = {"@/bin/ps", "@/bin/pgrep", "@/bin/pkill"};
    if (session->loaded.policy.unconfined.number)
        return true;
    for (size_t i = 0; i < COUNT_OF(links); i++)
        seed_files_add_text(&session->launch.seed_files, links[i], S_IFLNK, LAYOUT_PROGRAMS "/sandvault-ps");
    return true;
}
