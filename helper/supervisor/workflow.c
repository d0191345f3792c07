#include "helper/supervisor/workflow.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

enum { ANSWER_PATIENCE_MS = 30000 };

// Of this session. One that is no tool has depth 0.
static char first_session[SESSION_ID_LENGTH + 1];
static uint64_t depth;
static int64_t fuse = NO_DEADLINE;
static int ticket = -1; // open for as long as both this session and the first one last
// Of the whole workflow, in the first session.
static uint64_t calls, under_way;
static ExitReason refused;

static bool refuse(int code, ExitReason ending, Error *error) {
    error_set(error, "%s", exit_reasons[ending].explanation);
    error->code = code;
    refused = refused ? refused : ending;
    return false;
}

static bool is_over(uint64_t count, const Setting *limit) {
    return limit->present && count > limit->number;
}

static bool count_call(uint64_t at_depth, Error *error) {
    const __typeof__(supervisor.policy.workflow) *limits = &supervisor.policy.workflow;
    if (calls == 0 && limits->fuse.present)
        fuse = clock_now_ms() + (int64_t)limits->fuse.number;
    if (clock_now_ms() >= fuse)
        return refuse(REFUSAL_FUSE, EXIT_REASON_FUSE, error);
    if (is_over(at_depth, &limits->depth))
        return refuse(REFUSAL_DEPTH, EXIT_REASON_DEPTH, error);
    if (is_over(calls + 1, &limits->calls))
        return refuse(REFUSAL_CALLS, EXIT_REASON_CALLS, error);
    if (is_over(under_way + 1, &limits->parallel))
        return refuse(REFUSAL_PARALLEL, EXIT_REASON_PARALLEL, error);
    calls++;
    under_way++;
    return true;
}

static void take_ticket_back(void *context) {
    AUTO_FREE int *stub = context;
    loop_unwatch(*stub, POLLIN);
    descriptor_close(stub);
    under_way--;
}

bool workflow_admit(Message *request, Message *reply, Error *error) {
    uint64_t at_depth = wire_get_number(request, UINT32_MAX);
    int ends[2];
    if (!wire_finish(request, error) || !count_call(at_depth, error))
        return false;
    if (!descriptor_socket_pair(ends)) {
        under_way--;
        return error_errno(error, "cannot admit another call");
    }
    int *stub = memory_allocate(1, sizeof *stub);
    *stub = ends[0];
    loop_watch(*stub, POLLIN, take_ticket_back, stub);
    wire_put_number(reply, (uint64_t)fuse);
    wire_put_descriptor(reply, ends[1]);
    descriptor_close(&ends[1]);
    return true;
}

bool workflow_tell_place(Message *request, Message *reply, Error *error) {
    wire_put_text(reply, first_session);
    wire_put_number(reply, depth);
    return wire_finish(request, error);
}

static bool ask_session(const char *id, const Message *request, Message *reply, Error *error) {
    AUTO_MESSAGE Message connect = {.type = MONITOR_SESSION_CONNECT};
    AUTO_MESSAGE Message connected = {0};
    wire_put_text(&connect, id);
    if (!supervisor_ask_root(&connect, &connected, error))
        return false;
    int control = wire_get_descriptor(&connected);
    if (wire_send(control, request, error) && wire_await(control, reply, clock_now_ms() + ANSWER_PATIENCE_MS, error))
        return true;
    if (error->code == EPIPE) {
        error_set(error, "the workflow has too many calls starting at once, or is ending");
        error->code = REFUSAL_PARALLEL;
    }
    return false;
}

static bool join_parent(Error *error) {
    AUTO_MESSAGE Message place = {0};
    AUTO_MESSAGE Message request = {.type = CONTROL_WORKFLOW_ADMIT};
    AUTO_MESSAGE Message admission = {0};
    if (!ask_session(supervisor.launch.parent, &(Message){.type = CONTROL_WORKFLOW_PLACE}, &place, error))
        return false;
    wire_copy_text(&place, first_session, sizeof first_session);
    depth = wire_get_number(&place, UINT32_MAX) + 1;
    wire_put_number(&request, depth);
    if (!wire_finish(&place, error) || !ask_session(first_session, &request, &admission, error))
        return false;
    fuse = (int64_t)wire_get_number(&admission, INT64_MAX);
    ticket = wire_take_descriptor(&admission);
    return wire_finish(&admission, error);
}

bool workflow_join(Error *error) {
    static bool joined; // the caller may have asked for the terms before
    if (joined)
        return true;
    memcpy(first_session, supervisor.id, sizeof first_session);
    depth = supervisor.launch.is_tool;
    return joined = supervisor.launch.parent[0] ? join_parent(error) : depth == 0 || count_call(depth, error);
}

static void blow_fuse(void *context) {
    session_stop(EXIT_REASON_FUSE);
}

static void lose_first_session(void *context) {
    loop_unwatch(ticket, POLLIN);
    session_kill(EXIT_REASON_STOPPED);
}

void workflow_watch(void) {
    if (fuse != NO_DEADLINE)
        loop_after(fuse - clock_now_ms(), blow_fuse, NULL);
    if (ticket >= 0)
        loop_watch(ticket, POLLIN, lose_first_session, NULL);
}

void workflow_settle(int status) {
    descriptor_close(&ticket); // before the answer, so that the next call finds room
    // A tool may fail of a call that the fuse ended just ahead of it.
    if (supervisor.outcome.reason == EXIT_REASON_EXITED && status != 0)
        supervisor.outcome.reason = supervisor.launch.is_tool && clock_now_ms() >= fuse ? EXIT_REASON_FUSE : refused;
}

bool workflow_pass_call(InsideCall *call, Message *request, Error *error) {
    if (!wire_finish(request, error))
        return false;
    // Waiting for a CLI that does not read would hold up the session's clock.
    if (!descriptor_wait(supervisor.caller, POLLOUT, clock_now_ms())) {
        error_set(error, "the session has too many tool calls starting at once");
        error->code = REFUSAL_PARALLEL;
        return false;
    }
    AUTO_MESSAGE Message event = {.type = EVENT_TOOL};
    wire_put_descriptor(&event, inside_connection(call));
    inside_reply(call, NULL, NULL);
    supervisor_tell(&event);
    return true;
}
