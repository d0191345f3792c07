#include "helper/supervisor/workflow.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

enum { ANSWER_TIMEOUT_MS = 30000 };

// This session's place in its workflow.
static char first_session[SESSION_ID_LENGTH + 1];
static uint64_t depth;             // 0 for a session that is no tool
static int64_t fuse = NO_DEADLINE; // when every call of the workflow must end
// A socket to the first session's supervisor, on which nothing is sent. When it closes, that supervisor knows that
// this call is over, or this one that the workflow is.
static int ticket = -1;

// The counts of the whole workflow, which only its first session keeps.
static uint64_t calls, calls_running;
static ExitReason first_refusal; // EXIT_REASON_EXITED until there is one

static bool refuse(int code, ExitReason reason, Error *error) {
    error_set(error, "%s", exit_reasons[reason].explanation);
    error->code = code;
    if (first_refusal == EXIT_REASON_EXITED)
        first_refusal = reason;
    return false;
}

static bool is_over(uint64_t count, const Setting *limit) {
    return limit->present && count > limit->number;
}

static bool count_call(uint64_t at_depth, Error *error) {
    const Policy *policy = &supervisor.policy;
    // The fuse is lit by the first call.
    if (calls == 0 && policy->workflow.fuse.present)
        fuse = clock_now_ms() + (int64_t)policy->workflow.fuse.number;
    if (clock_now_ms() >= fuse)
        return refuse(REFUSAL_FUSE, EXIT_REASON_FUSE, error);
    if (is_over(at_depth, &policy->workflow.depth))
        return refuse(REFUSAL_DEPTH, EXIT_REASON_DEPTH, error);
    if (is_over(calls + 1, &policy->workflow.calls))
        return refuse(REFUSAL_CALLS, EXIT_REASON_CALLS, error);
    if (is_over(calls_running + 1, &policy->workflow.parallel))
        return refuse(REFUSAL_PARALLEL, EXIT_REASON_PARALLEL, error);
    calls++;
    calls_running++;
    return true;
}

static void take_ticket_back(void *context) {
    AUTO_FREE int *our_end = context;
    loop_unwatch(*our_end, POLLIN);
    descriptor_close(our_end);
    calls_running--;
}

bool workflow_admit(Message *request, Message *reply, Error *error) {
    uint64_t at_depth = wire_get_number(request, UINT32_MAX);
    if (!wire_finish(request, error))
        return false;
    if (!count_call(at_depth, error))
        return false;
    int ends[2];
    if (!descriptor_socket_pair(ends)) {
        calls_running--;
        return error_errno(error, "cannot admit another call");
    }
    int *our_end = memory_allocate(1, sizeof *our_end);
    *our_end = ends[0];
    loop_watch(*our_end, POLLIN, take_ticket_back, our_end);
    wire_put_number(reply, (uint64_t)fuse);
    wire_put_descriptor(reply, ends[1]);
    descriptor_close(&ends[1]);
    return true;
}

bool workflow_tell_place(Message *request, Message *reply, Error *error) {
    if (!wire_finish(request, error))
        return false;
    wire_put_text(reply, first_session);
    wire_put_number(reply, depth);
    return true;
}

static bool call_with_timeout(int socket, const Message *request, Message *reply, Error *error) {
    if (!wire_send(socket, request, error))
        return false;
    return wire_await(socket, reply, clock_now_ms() + ANSWER_TIMEOUT_MS, error);
}

// Sends a CONTROL request to another session's supervisor. Root connects this one only to the same caller's.
static bool ask_session(const char *id, const Message *request, Message *reply, Error *error) {
    AUTO_MESSAGE Message connect = {.type = MONITOR_SESSION_CONNECT};
    AUTO_MESSAGE Message connected = {0};
    wire_put_text(&connect, id);
    if (!supervisor_ask_root(&connect, &connected, error))
        return false;
    if (call_with_timeout(wire_get_descriptor(&connected), request, reply, error))
        return true;
    // A supervisor hangs up when all its control connections are in use.
    if (error->code == EPIPE) {
        error_set(error, "the workflow has too many calls starting at once, or is ending");
        error->code = REFUSAL_PARALLEL;
    }
    return false;
}

static bool ask_parent_for_place(Error *error) {
    AUTO_MESSAGE Message place = {0};
    if (!ask_session(supervisor.launch.parent, &(Message){.type = CONTROL_WORKFLOW_PLACE}, &place, error))
        return false;
    wire_copy_text(&place, first_session, sizeof first_session);
    depth = wire_get_number(&place, UINT32_MAX) + 1;
    return wire_finish(&place, error);
}

static bool ask_first_session_for_admission(Error *error) {
    AUTO_MESSAGE Message request = {.type = CONTROL_WORKFLOW_ADMIT};
    AUTO_MESSAGE Message admission = {0};
    wire_put_number(&request, depth);
    if (!ask_session(first_session, &request, &admission, error))
        return false;
    fuse = (int64_t)wire_get_number(&admission, INT64_MAX);
    ticket = wire_take_descriptor(&admission);
    return wire_finish(&admission, error);
}

static bool join_parents_workflow(Error *error) {
    if (!ask_parent_for_place(error))
        return false;
    return ask_first_session_for_admission(error);
}

// A tool that the caller runs directly is its own workflow's first call.
static bool begin_workflow(Error *error) {
    memcpy(first_session, supervisor.id, sizeof first_session);
    depth = supervisor.launch.is_tool ? 1 : 0;
    if (!supervisor.launch.is_tool)
        return true;
    return count_call(depth, error);
}

bool workflow_join(Error *error) {
    static bool joined; // the caller may have asked for the terms before
    if (joined)
        return true;
    if (supervisor.launch.parent[0])
        joined = join_parents_workflow(error);
    else
        joined = begin_workflow(error);
    return joined;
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

void workflow_finish(int status) {
    // Before the caller hears of the end, so that its next call finds room.
    descriptor_close(&ticket);
    if (session_is_ending() || status == 0)
        return;
    // A tool may have failed because the fuse ended one of its own calls a moment before it would have ended the tool.
    if (supervisor.launch.is_tool && clock_now_ms() >= fuse)
        supervisor.outcome.reason = EXIT_REASON_FUSE;
    else
        supervisor.outcome.reason = first_refusal;
}

// The CLI runs the tool, so the connection is passed on to it.
bool workflow_pass_call(InsideCall *call, Message *request, Error *error) {
    if (!wire_finish(request, error))
        return false;
    // Waiting for a CLI that does not read would hold up the session's timers.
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
