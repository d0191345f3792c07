#include "helper/supervisor/git_calls.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "helper/supervisor/audit.h"
#include "helper/supervisor/gateway.h"
#include "helper/supervisor/git_approvals.h"
#include "helper/supervisor/lfs_offers.h"
#include "helper/supervisor/rate.h"
#include "helper/supervisor/session_policy.h"
#include "helper/supervisor/supervisor.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/policy/git_remote.h"

// git-lfs opens eight connections at once, and a rebase signs each of its commits.
enum { MAX_RUNNING = 32, MAX_PER_MINUTE = 3000 };
// Every signature is written to the audit log, which limits the rate of most other records.
enum { MAX_SIGNATURES = 10000 };
enum { MAX_EXPLANATIONS = 10 };

// One running call.
typedef struct {
    int socket;
    const char *request; // for the log: "ssh", "sign", or the program that is run on the server
    char *repository;    // NULL until GIT_OPEN
    GitService service;
    bool is_open; // GIT_OPEN has succeeded
} Bridge;

// If it returns false, the call ends. Otherwise it has replied, or will.
typedef bool BridgeHandler(Bridge *bridge, Message *request);

static int running;

const LfsKey *git_calls_lfs_key(void) {
    static LfsKey key;
    static bool is_made;
    if (!is_made)
        randombytes_buf(key.bytes, sizeof key.bytes);
    is_made = true;
    return &key;
}

// Git shows nothing of what a signing program says. It does show what ssh says.
static void explain_unsigned(const char *reason) {
    static StringList told;
    if (told.count == MAX_EXPLANATIONS || list_contains(&told, reason))
        return;
    list_add(&told, reason);
    supervisor_notice("git got no signature: %s", reason);
}

static void record_denial(const char *request, const char *repository, const char *reason) {
    if (strcmp(request, "sign") == 0)
        explain_unsigned(reason);
    audit_record(AUDIT_GIT_DENIED,
                 json_pack("{ss so* so}", "request", request, "repository",
                           repository ? json_from_text(repository) : NULL, "reason", json_from_text(reason)));
}

static bool reply(const Bridge *bridge, const Error *failure) {
    AUTO_MESSAGE Message empty = {0};
    return wire_reply(bridge->socket, &empty, failure);
}

static bool tell_terms(Bridge *bridge, Message *request) {
    if (!wire_finish(request, &(Error){0}))
        return false;
    const Policy *policy = session_policy();
    AUTO_MESSAGE Message terms = {0};
    wire_put_number(&terms, policy->git.sign.number);
    wire_put_number(&terms, gateway_port());
    wire_put_bytes(&terms, git_calls_lfs_key(), sizeof(LfsKey));
    for (size_t i = 0; i < policy->git.remotes.count; i++)
        wire_put_text(&terms, policy->git.remotes.items[i].text);
    return wire_reply(bridge->socket, &terms, NULL);
}

// A deny rule holds for the name in the policy, and for the one that the caller's SSH configuration makes of it.
static bool check_remote(const GitRemote *remote, const char *host, uint16_t port, Error *error) {
    if (!git_remote_check_host(session_policy(), session_ceiling(), host, port, error))
        return false;
    return git_remote_check_host(session_policy(), &(Policy){0}, remote->host, port, error);
}

static bool open_remote(Bridge *bridge, Message *request) {
    const char *entry = wire_get_text(request);
    GitService service = (GitService)wire_get_number(request, GIT_SERVICE_COUNT - 1);
    const char *host = wire_get_text(request);
    uint16_t port = (uint16_t)wire_get_number(request, UINT16_MAX);
    Error error = {0};
    GitRemote remote;
    if (!wire_finish(request, &error) || bridge->repository)
        return false;
    if (!rules_find(&session_policy()->git.remotes, entry) || !git_remote_parse(entry, &remote, &error))
        return false;
    bridge->service = service;
    bridge->request = git_service_names[service].program;
    bridge->repository = git_remote_name(&remote);
    if (!check_remote(&remote, host, port, &error))
        return reply(bridge, &error);
    bridge->is_open = true;
    audit_record(AUDIT_GIT_SSH, json_pack("{so ss so si}", "repository", json_from_text(bridge->repository), "program",
                                          bridge->request, "host", json_from_text(host), "port", port));
    return reply(bridge, NULL);
}

static void give_answer(bool approved, uint64_t lasts_ms, const char *reason, void *bridge) {
    Error refusal = {0};
    error_set(&refusal, "%s", reason);
    reply(bridge, approved ? NULL : &refusal);
}

static bool ask(Bridge *bridge, Message *request) {
    GitChange change = (GitChange)wire_get_number(request, GIT_CHANGE_LFS);
    const char *question = wire_get_text(request);
    if (!wire_finish(request, &(Error){0}) || !bridge->is_open)
        return false;
    git_approvals_ask(bridge->repository, change, question, give_answer, bridge);
    return true;
}

static bool take_offer(Bridge *bridge, Message *request) {
    const char *oid = wire_get_text(request);
    const char *offer = wire_get_text(request);
    if (!wire_finish(request, &(Error){0}) || !bridge->is_open)
        return false;
    lfs_offers_add(bridge->repository, bridge->service, oid, offer);
    return reply(bridge, NULL);
}

static bool find_offer(Bridge *bridge, Message *request) {
    const char *oid = wire_get_text(request);
    Error error = {0};
    if (!wire_finish(request, &error) || !bridge->is_open)
        return false;
    const char *offer = lfs_offers_find(bridge->repository, bridge->service, oid);
    if (!offer) {
        error_set(&error, "no batch of this session has offered that object");
        return reply(bridge, &error);
    }
    AUTO_MESSAGE Message found = {0};
    wire_put_text(&found, offer);
    return wire_reply(bridge->socket, &found, NULL);
}

static bool count_signature(Error *error) {
    static int count;
    if (count == MAX_SIGNATURES)
        return error_set(error, "the session has reached its limit of %d signatures; start another", MAX_SIGNATURES);
    count++;
    return true;
}

static bool take_signature(Bridge *bridge, Message *request) {
    static const char *const names[] = {"type", "target", "name", "author", "subject", "format", "key", "sha256"};
    AUTO_JSON *fields = json_object();
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = wire_get_text(request);
        if (value[0])
            json_object_set_new(fields, names[i], json_from_text(value));
    }
    if (!wire_finish(request, &(Error){0}))
        return false;
    // Here, and not at the start of a call, since the stub may have said that it wanted ssh.
    Error error = {0};
    if (!count_signature(&error))
        return reply(bridge, &error);
    audit_record(AUDIT_GIT_SIGNED, TAKE(fields));
    return reply(bridge, NULL);
}

static bool take_denial(Bridge *bridge, Message *request) {
    const char *reason = wire_get_text(request);
    if (!wire_finish(request, &(Error){0}))
        return false;
    record_denial(bridge->request, bridge->repository, reason);
    return reply(bridge, NULL);
}

static const struct {
    unsigned type;
    BridgeHandler *handle;
} bridge_handlers[] = {
    {GIT_BEGIN, tell_terms},   {GIT_OPEN, open_remote},      {GIT_ASK, ask},
    {GIT_OFFER, take_offer},   {GIT_FIND_OFFER, find_offer}, {GIT_SIGNED, take_signature},
    {GIT_DENIED, take_denial},
};

static bool take_message(Bridge *bridge) {
    AUTO_MESSAGE Message request = {0};
    if (!wire_receive(bridge->socket, &request, clock_now_ms(), &(Error){0}))
        return false;
    for (size_t i = 0; i < COUNT_OF(bridge_handlers); i++)
        if (bridge_handlers[i].type == request.type)
            return bridge_handlers[i].handle(bridge, &request);
    return false;
}

static void read_from_bridge(void *context) {
    if (take_message(context))
        return;
    AUTO_FREE Bridge *bridge = context;
    git_approvals_cancel(bridge);
    loop_unwatch(bridge->socket, POLLIN);
    descriptor_close(&bridge->socket);
    free(bridge->repository);
    running--;
}

static bool admit_call(GitCallKind kind, Error *error) {
    static Rate rate;
    if (kind == GIT_CALL_SIGN && !session_policy()->git.sign.number)
        return error_set(error, "this session cannot sign; start one whose policy has \"git\": {\"sign\": true}");
    if (!rate_admit(&rate, MAX_PER_MINUTE))
        return error_set(error, "the session is over the limit of %d signatures and SSH connections a minute",
                         MAX_PER_MINUTE);
    if (running == MAX_RUNNING)
        return error_set(error, "%d signatures and SSH connections are under way, which is the limit", MAX_RUNNING);
    // Waiting for a CLI that does not read would hold up the session's timers.
    if (!descriptor_wait(supervisor.caller, POLLOUT, clock_now_ms()))
        return error_set(error, "too many signatures and SSH connections are starting at once");
    return true;
}

bool git_calls_pass(InsideCall *call, Message *request, Error *error) {
    GitCallKind kind = (GitCallKind)wire_get_number(request, GIT_CALL_SIGN);
    if (!wire_finish(request, error))
        return false;
    if (kind == GIT_CALL_SSH && session_policy()->git.remotes.count == 0) {
        error_set(error, "git.remotes is empty");
        error->code = GIT_NOT_LISTED;
        return false;
    }
    const char *name = kind == GIT_CALL_SIGN ? "sign" : "ssh";
    if (!admit_call(kind, error)) {
        record_denial(name, NULL, error->message);
        return false;
    }
    int ends[2];
    if (!descriptor_socket_pair(ends))
        return error_errno(error, "cannot take another call of git's");
    Bridge *bridge = memory_allocate(1, sizeof *bridge);
    *bridge = (Bridge){.socket = ends[0], .request = name};
    loop_watch(bridge->socket, POLLIN, read_from_bridge, bridge);
    running++;
    AUTO_MESSAGE Message event = {.type = EVENT_GIT};
    wire_put_descriptor(&event, inside_connection(call));
    wire_put_descriptor(&event, ends[1]);
    descriptor_close(&ends[1]);
    inside_reply(call, NULL, NULL);
    supervisor_tell(&event);
    return true;
}
