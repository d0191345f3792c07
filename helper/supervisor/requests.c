// What a caller can ask before a session runs.
#include "helper/supervisor/audit.h"
#include "helper/supervisor/login.h"
#include "helper/supervisor/secrets.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

// Between two requests a caller may wait for a person, or for a long snapshot.
enum { IDLE_LIMIT_MS = 3600 * 1000 };

// A project is removed in steps: it is closed, so that no session can start; the ACLs of its shares are repaired; and
// its home is emptied and its account deleted. A guest does the work on the account's files.
static Project closed_project;
static int maintenance = -1; // the socket to that guest

// Gives root the caller's own bytes under a new type, so root checks every field of these requests itself.
static bool forward(unsigned type, Message *request, Message *reply, Error *error) {
    request->type = type;
    return supervisor_ask_root(request, reply, error);
}

static bool check(Message *request, Message *reply, Error *error) {
    return forward(MONITOR_CHECK, request, reply, error);
}

static bool open_project(Message *request, Message *reply, Error *error) {
    return forward(MONITOR_PROJECT_OPEN, request, reply, error);
}

static bool list_sessions(Message *request, Message *reply, Error *error) {
    return forward(MONITOR_SESSION_LIST, request, reply, error);
}

static bool connect_session(Message *request, Message *reply, Error *error) {
    return forward(MONITOR_SESSION_CONNECT, request, reply, error);
}

static bool close_project(Message *request, Message *reply, Error *error) {
    AUTO_MESSAGE Message answer = {0};
    if (!forward(MONITOR_PROJECT_CLOSE, request, &answer, error))
        return false;
    project_get(&answer, &closed_project);
    descriptor_close(&maintenance);
    maintenance = wire_take_descriptor(&answer);
    return wire_finish(&answer, error);
}

static bool call_maintenance(const Message *job, Message *reply, Error *error) {
    if (maintenance < 0)
        return error_set(error, "no project has been closed");
    return wire_call(maintenance, job, reply, error);
}

static bool repair_folder(Message *request, Message *reply, Error *error) {
    int folder = wire_get_descriptor(request);
    if (!wire_finish(request, error))
        return false;
    AUTO_MESSAGE Message job = {.type = MAINTENANCE_REPAIR};
    wire_put_number(&job, supervisor.caller_uid);
    wire_put_descriptor(&job, folder);
    return call_maintenance(&job, reply, error);
}

static bool remove_project(Message *request, Message *reply, Error *error) {
    bool is_reusable = wire_has_more(request) && wire_get_number(request, 1);
    if (!wire_finish(request, error))
        return false;
    AUTO_MESSAGE Message job = {.type = MAINTENANCE_EMPTY};
    wire_put_text(&job, closed_project.home);
    if (!call_maintenance(&job, reply, error))
        return false;
    descriptor_close(&maintenance);
    AUTO_MESSAGE Message removal = {.type = MONITOR_PROJECT_REMOVE};
    wire_put_text(&removal, closed_project.path);
    wire_put_number(&removal, is_reusable);
    if (!supervisor_ask_root(&removal, reply, error))
        return false;
    audit_project_removed(&closed_project);
    return true;
}

static const HandlerEntry request_handlers[] = {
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
    {REQUEST_RECORDER_CONNECT, audit_connect_caller},
    {REQUEST_LOGIN_CHOOSE, login_choose},
    {REQUEST_LOGIN_MAKER, login_name_maker},
    {REQUEST_LOGIN_REMOVE, login_remove},
    {0},
};

static void stop_serving(void *context) {
    loop_stop();
}

static void serve_request(void *context) {
    loop_after(IDLE_LIMIT_MS, stop_serving, NULL);
    bool stays_open = dispatch_request(supervisor.caller, request_handlers);
    if (supervisor.running) {
        loop_cancel(stop_serving, NULL);
        session_supervise();
    } else if (!stays_open) {
        stop_serving(NULL);
    }
}

void requests_serve(void) {
    loop_watch(supervisor.caller, POLLIN, serve_request, NULL);
    loop_after(IDLE_LIMIT_MS, stop_serving, NULL);
}
