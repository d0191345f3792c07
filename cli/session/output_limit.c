// limits.output: each stream is cut off, and the command runs on.
#include <string.h>

#include "cli/session/session.h"
#include "cli/tty/relay.h"
#include "cli/ui/output.h"
#include "lib/base/units.h"

static uint64_t seen[STREAM_COUNT], most;

static void cut(int stream, Buffer *bytes, void *context) {
    const Session *session = context;
    // A person's screen would simply freeze.
    if (stream == STREAM_INPUT || (stream == STREAM_TERMINAL && session->for_person))
        return;
    uint64_t room = seen[stream] < most ? most - seen[stream] : 0;
    seen[stream] += bytes->length;
    if (bytes->length > room) {
        bytes->length = room;
        bytes->data[room] = '\0';
    }
}

// An MCP server's output is a protocol. It cuts that of each command that it runs.
static bool serves_requests(const Session *session) {
    const StringList *words = &session->arguments->rest;
    return words->count >= 2 && strcmp(words->items[0], "sandvault") == 0 && strcmp(words->items[1], "mcp") == 0;
}

bool session_limit_output(Session *session, Error *error) {
    most = session->collector || serves_requests(session) ? 0 : session->loaded.policy.limits.output.number;
    memset(seen, 0, sizeof seen);
    if (most)
        relay_add_tap(&session->relay, cut, session);
    if (session->collector) {
        session->collector->begin(&session->loaded.policy, session->collector_context);
        relay_add_tap(&session->relay, session->collector->take_output, session->collector_context);
    }
    return true;
}

bool session_report_cut_output(Session *session, Error *error) {
    AUTO_FREE char *size = units_format_size(most);
    if (seen[STREAM_OUTPUT] > most || seen[STREAM_ERRORS] > most || seen[STREAM_TERMINAL] > most)
        output_notice("the output was truncated at %s (limits.output, or --output-limit)", size);
    return true;
}
