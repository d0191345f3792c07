#include "cli/remote/server.h"
#include "cli/ui/command.h"

static int serve(const Arguments *arguments, Error *error) {
    return remote_serve(error) ? 0 : COMMAND_FAILED;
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
