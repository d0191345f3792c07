// `open`: from inside a sandbox, asking to open a page in the person's browser.
#include "cli/client/inside.h"
#include "cli/ui/output.h"
#include "lib/base/status.h"
#include "lib/proto/protocol.h"

static int open_url(const Arguments *arguments, Error *error) {
    AUTO_MESSAGE Message request = {.type = INSIDE_OPEN};
    AUTO_MESSAGE Message reply = {0};
    wire_put_text(&request, arguments_word(arguments, 0));
    if (!inside_call(&request, &reply, error))
        return COMMAND_FAILED;
    bool is_approved = wire_get_number(&reply, 1);
    if (is_approved)
        return 0;
    output_notice("not opened: %s", wire_get_text(&reply));
    return STATUS_NO;
}

const Command command_open = {
    .name = "open",
    .usage = "URL",
    .summary = "inside a sandbox: ask to open a page in the person's browser",
    .details =
        "It waits for the answer, and exits 1 for no. If the page or its redirect_uri is on localhost, a yes also\n"
        "publishes that port, so that a dev server can be seen and a login can return.",
    .examples = "sandvault open http://localhost:3000",
    .minimum_words = 1,
    .maximum_words = 1,
    .is_local = true,
    .run = open_url,
};
