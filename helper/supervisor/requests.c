// What a caller can ask before a session runs.
#include "helper/supervisor/audit.h"
#include "helper/supervisor/secrets.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

// Between two requests a caller may wait for a person, or for a long snapshot.
enum { IDLE_LIMIT_MS = 3600 * 1000 };

static Project closed;
static int errand = -1;

// For requests that root takes just as they are.
static bool pass_on(unsigned type, Message *request, Message *reply, Error *error) {
    request->type = type;
    return supervisor_ask_root(request, reply, error);
}

static bool check(Message *request, Message *reply, Error *error) {
    return pass_on(MONITOR_CHECK, request, reply, error);
}

static bool open_project(Message *request, Message *reply, Error *error) {
    return pass_on(MONITOR_PROJECT_OPEN, request, reply, error);
}

static bool list_sessions(Message *request, Message *reply, Error *error) {
    return pass_on(MONITOR_SESSION_LIST, request, reply, error);
}

static bool connect_session(Message *request, Message *reply, Error *error) {
    return pass_on(MONITOR_SESSION_CONNECT, request, reply, error);
}

static bool close_project(Message *request, Message *reply, Error *error) {
    AUTO_MESSAGE Message answer = {0};
    if (!pass_on(MONITOR_PROJECT_CLOSE, request, &answer, error))
        return false;
    project_get(&answer, &closed);
    descriptor_close(&errand);
    errand = wire_take_descriptor(&answer);
    return wire_finish(&answer, error);
}

static bool check_closed(const Message *request, Error *error) {
    return wire_finish(request, error) && (errand >= 0 || error_set(error, "no project has been closed"));
}

static bool repair_folder(Message *request, Message *reply, Error *error) {
    AUTO_MESSAGE Message chore = {.type = MAINTENANCE_REPAIR};
    wire_put_number(&chore, supervisor.caller_uid);
    wire_put_descriptor(&chore, wire_get_descriptor(request));
    return check_closed(request, error) && wire_call(errand, &chore, reply, error);
}

static bool remove_project(Message *request, Message *reply, Error *error) {
    AUTO_MESSAGE Message chore = {.type = MAINTENANCE_EMPTY};
    wire_put_text(&chore, closed.home);
    if (!check_closed(request, error) || !wire_call(errand, &chore, reply, error))
        return false;
    descriptor_close(&errand);
    AUTO_MESSAGE Message removal = {.type = MONITOR_PROJECT_REMOVE};
    wire_put_text(&removal, closed.path);
    if (!supervisor_ask_root(&removal, reply, error))
        return false;
    audit_project_removed(&closed);
    return true;
}

static const Dispatch handlers[] = {
    {REQUEST_CHECK, check},
    {REQUEST_PROJECT_OPEN, open_project},
    {REQUEST_PROJECT_CLOSE, close_project},
    {REQUEST_PROJECT_REPAIR, repair_folder},
    {REQUEST_PROJECT_REMOVE, remove_project},
    {REQUEST_SESSION_LIST, list_sessions},
    {REQUEST_SESSION_CONNECT, connect_session},
    {REQUEST_SESSION_TERMS, start_offer_terms},
    {REQUEST_SESSION_START, start_session},
    {REQUEST_POLICY_CHECK, session_policy_check},
    {REQUEST_SECRET_SET, secrets_set},
    {REQUEST_SECRET_LIST, secrets_list},
    {REQUEST_SECRET_REMOVE, secrets_remove},
    {REQUEST_RECORDER_CONNECT, audit_give_link},
    {0},
};

static void hang_up(void *context) {
    loop_stop();
}

static void serve_request(void *context) {
    loop_after(IDLE_LIMIT_MS, hang_up, NULL);
    bool open = supervisor_dispatch(supervisor.caller, handlers, true, &(Error){0});
    if (supervisor.running) {
        loop_cancel(hang_up, NULL);
        session_supervise();
    } else if (!open) {
        hang_up(NULL);
    }
}

void requests_serve(void) {
    loop_watch(supervisor.caller, POLLIN, serve_request, NULL);
    loop_after(IDLE_LIMIT_MS, hang_up, NULL);
}
