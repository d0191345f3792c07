// On Linux the mounts decide what a session sees. These rules, for Landlock, are a second layer behind them.
#include "helper/supervisor/confinement.h"

#include "helper/supervisor/supervisor.h"
#include "lib/base/encoding.h"
#include "lib/base/layout.h"

const bool confinement_ends_with_guest = true;

bool confinement_accept(Error *error) {
    if (supervisor.policy.unconfined.number)
        return error_set(error,
                         "--no-sandbox (unconfined) is for macOS, where sandboxes do not nest; here, a tool with "
                         "a sandbox of its own needs \"nesting\": true in the policy");
    if (supervisor.policy.simulator.number)
        return error_set(error, "the iOS Simulator is for macOS; here, leave out the ios preset and \"simulator\"");
    return true;
}

bool confinement_for_command(Confinement *confinement, Error *error) {
    // This is the sandbox's own root, which holds only what may be read. A file of the host's that is reached some
    // other way does not lie under it, so Landlock refuses it.
    list_add(&confinement->read, "/");
    const char *const writable[] = {
        "/tmp", "/var/tmp", "/dev", "/proc", "/run", supervisor.project.home, supervisor.project.shared,
    };
    for (size_t i = 0; i < COUNT_OF(writable); i++)
        list_add(&confinement->write, writable[i]);
    for (size_t i = 0; i < supervisor.plan.share_count; i++)
        if (supervisor.plan.shares[i].access == SHARE_WRITE)
            list_add(&confinement->write, supervisor.plan.shares[i].path);
    return true;
}

void confinement_for_supervisor(Confinement *confinement) {
    list_add(&confinement->read, LAYOUT_CONFIG);
    encoding_list_converter_folders(&confinement->read); // for a ceiling in UTF-16
    list_add(&confinement->write, LAYOUT_SECRETS);
}
