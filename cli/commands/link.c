// The hidden command that sshd starts for --host. Released clients ask for it by the name `link`.
#include "cli/remote/server.h"
#include "cli/ui/command.h"

static int serve(const Arguments *arguments, Error *error) {
    if (!remote_serve(error))
        return COMMAND_FAILED;
    return 0;
}

const Command command_link = {
    .name = "link",
    .usage = "",
    .summary = "be the far end of --host, on the standard streams",
    .details = "sshd starts it for you.",
    .examples = "sandvault run --host build1 -- make test",
    .is_local = true,
    .is_hidden = true,
    .run = serve,
};
