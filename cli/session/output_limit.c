// Where the command's output goes: to a collector, or on to ours, with each stream cut off at limits.output. The
// command runs on after the cut.
#include <string.h>

#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/units.h"

static void cut_at_limit(int stream, Buffer *bytes, void *context) {
    Session *session = context;
    OutputLimit *limit = &session->output_limit;
    if (stream == STREAM_INPUT)
        return;
    // A person's screen would simply freeze.
    if (stream == STREAM_TERMINAL && session->for_person)
        return;
    uint64_t room = limit->seen[stream] < limit->bytes ? limit->bytes - limit->seen[stream] : 0;
    limit->seen[stream] += bytes->length;
    if (bytes->length > room) {
        bytes->length = room;
        bytes->data[room] = '\0';
    }
}

static bool runs_mcp_server(const Session *session) {
    const StringList *words = &session->arguments->rest;
    return words->count >= 2 && strcmp(words->items[0], "sandvault") == 0 && strcmp(words->items[1], "mcp") == 0;
}

bool session_limit_output(Session *session, Error *error) {
    const Policy *policy = &session->loaded.policy;
    // A collector applies the limit itself.
    if (session->collector) {
        session->collector->begin(policy, session->collector_context);
        relay_add_tap(&session->relay, session->collector->take_output, session->collector_context);
        return true;
    }
    // An MCP server's output is a protocol, which must stay whole. It limits each command that it runs.
    if (runs_mcp_server(session))
        return true;
    session->output_limit.bytes = policy->limits.output.number;
    if (session->output_limit.bytes)
        relay_add_tap(&session->relay, cut_at_limit, session);
    return true;
}

static bool was_cut(const OutputLimit *limit) {
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (limit->seen[stream] > limit->bytes)
            return true;
    return false;
}

bool session_report_cut_output(Session *session, Error *error) {
    if (!was_cut(&session->output_limit))
        return true;
    AUTO_FREE char *size = units_format_size(session->output_limit.bytes);
    output_notice("the output was truncated at %s (limits.output, or --output-limit)", size);
    return true;
}
