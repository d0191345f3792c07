#include "cli/mcp/rpc.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/encoding.h"
#include "lib/base/loop.h"

enum { MAX_LINE_BYTES = 8 << 20, MAX_RUNNING = 16, MAX_REQUESTS = 1024, CHUNK = 1 << 16 };

static const RpcMethod *methods;
static Request *requests; // oldest first
static Buffer input;
static bool skipping; // the rest of a line that is too long
static bool input_ended;

static void advance(void *context);

static void cancel(Request *request) {
    request->cancelled = true;
    job_signal(&request->job, SIGKILL);
    loop_after(0, advance, NULL);
}

static void end_input(void) {
    input_ended = true;
    loop_unwatch(STDIN_FILENO, POLLIN);
    loop_after(0, advance, NULL);
}

static void cancel_all(int signal, void *context) {
    for (Request *request = requests; request; request = request->next)
        cancel(request);
    end_input();
}

static void send_message(json_t *message) {
    AUTO_JSON *owned = message;
    json_object_set_new(owned, "jsonrpc", json_string("2.0"));
    AUTO_FREE char *text = json_dumps(owned, JSON_COMPACT | JSON_ENSURE_ASCII);
    AUTO_FREE char *line = string_format("%s\n", text ? text : "");
    if (!descriptor_write_all(STDOUT_FILENO, line, strlen(line)))
        cancel_all(SIGPIPE, NULL);
}

static void send_error(json_t *id, int code, const char *message) {
    send_message(json_pack("{sO? s{si so}}", "id", id, "error", "code", code, "message", json_from_text(message)));
}

static void forget(Request *request) {
    Request **slot = &requests;
    while (*slot && *slot != request)
        slot = &(*slot)->next;
    *slot = request->next;
    if (request->release)
        request->release(request);
    job_free(&request->job);
    json_decref(request->id);
    json_decref(request->params);
    free(request);
    loop_after(0, advance, NULL);
}

void rpc_succeed(Request *request, json_t *result) {
    AUTO_JSON *owned = result;
    if (!request->cancelled)
        send_message(json_pack("{sO sO}", "id", request->id, "result", owned));
    forget(request);
}

void rpc_fail(Request *request, int code, const char *message) {
    if (!request->cancelled)
        send_error(request->id, code, message);
    forget(request);
}

void rpc_notify(const char *method, json_t *params) {
    send_message(json_pack("{ss so}", "method", method, "params", params));
}

static bool start(Request *request) {
    if (request->on_start)
        request->on_start(request);
    Error error = {0};
    if (!job_start(&request->job, &error)) {
        rpc_fail(request, RPC_INTERNAL, error.message);
        return false;
    }
    request->started = true;
    return true;
}

// Starts waiting requests while there is room, and drops those that were cancelled before their turn.
static void advance(void *context) {
    size_t running = 0;
    Request *next = NULL;
    for (Request *request = requests; request; request = next) {
        next = request->next; // the request may be freed below
        if (request->started)
            running++;
        else if (request->cancelled)
            forget(request);
        else if (running < MAX_RUNNING)
            running += start(request);
    }
    if (input_ended && !requests)
        loop_stop();
}

void rpc_enqueue(Request *request) {
    request->job.context = request;
    loop_after(0, advance, NULL);
}

static void take_request(json_t *id, const char *name, json_t *params) {
    const RpcMethod *method = methods;
    while (method->name && strcmp(method->name, name) != 0)
        method++;
    Request **slot = &requests;
    size_t count = 0;
    for (; *slot; slot = &(*slot)->next)
        count++;
    if (!method->name) {
        send_error(id, RPC_METHOD, "there is no such method");
    } else if (params && !json_is_object(params)) {
        send_error(id, RPC_PARAMS, "params must be an object");
    } else if (count == MAX_REQUESTS) {
        send_error(id, RPC_INTERNAL, "too many requests are waiting; wait for some answers");
    } else {
        *slot = memory_allocate(1, sizeof **slot);
        **slot = (Request){.id = json_incref(id), .params = json_incref(params)};
        method->handle(*slot);
    }
}

static void cancel_by_id(const json_t *id) {
    for (Request *request = requests; request; request = request->next)
        if (json_equal(request->id, id))
            cancel(request);
}

static void take_message(const json_t *message) {
    // The server asks nothing, so it expects no reply.
    if (json_object_get(message, "result") || json_object_get(message, "error"))
        return;
    json_t *id = json_object_get(message, "id");
    json_t *params = json_object_get(message, "params");
    const char *name = json_text_at(message, "method");
    bool has_valid_id = json_is_string(id) || json_is_number(id);
    bool is_version_2 = strcmp(json_text_at(message, "jsonrpc"), "2.0") == 0;
    if (!name[0] || (id && !has_valid_id) || !is_version_2)
        send_error(has_valid_id ? id : NULL, RPC_REQUEST, "each line must be one JSON-RPC 2.0 request");
    else if (id)
        take_request(id, name, json_is_null(params) ? NULL : params);
    else if (strcmp(name, "notifications/cancelled") == 0)
        cancel_by_id(json_object_get(params, "requestId"));
}

static void refuse_line(const char *cause) {
    AUTO_FREE char *complaint = string_format("the line cannot be read as JSON: %s", cause);
    send_error(NULL, RPC_PARSE, complaint);
}

static void take_line(const char *bytes, size_t size) {
    AUTO_BUFFER Buffer line = {0};
    Error error = {0};
    if (!encoding_decode(bytes, size, &line, &error)) {
        refuse_line(error.message);
        return;
    }
    bool is_blank = strspn(buffer_text(&line), " \t\r") == line.length;
    if (is_blank)
        return;
    json_error_t why;
    AUTO_JSON *message = json_loadb(line.data, line.length, JSON_ALLOW_NUL | JSON_DECODE_ANY, &why);
    if (message)
        take_message(message);
    else
        refuse_line(why.text);
}

// Takes each whole line of the input, and keeps what follows the last. The first `scanned` bytes hold no newline.
static void take_lines(size_t scanned) {
    size_t start = 0;
    for (;;) {
        const char *end = memchr(input.data + scanned, '\n', input.length - scanned);
        if (!end)
            break;
        scanned = (size_t)(end - input.data) + 1;
        if (!skipping)
            take_line(input.data + start, scanned - 1 - start);
        skipping = false;
        start = scanned;
    }
    if (input.length - start > MAX_LINE_BYTES && !skipping) {
        send_error(NULL, RPC_REQUEST, "a message may have at most 8M");
        skipping = true;
    }
    if (skipping)
        buffer_consume(&input, input.length);
    else if (start > 0)
        buffer_consume(&input, start);
}

static void read_input(void *context) {
    size_t scanned = input.length;
    ssize_t count = read(STDIN_FILENO, buffer_reserve(&input, CHUNK), CHUNK);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count > 0)
        buffer_commit(&input, (size_t)count);
    else
        buffer_append_text(&input, "\n"); // the last line may lack one
    take_lines(scanned);
    if (count <= 0)
        end_input();
}

void rpc_serve(const RpcMethod *table) {
    static const int stop_signals[] = {SIGHUP, SIGINT, SIGTERM};
    methods = table;
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        loop_on_signal(stop_signals[i], cancel_all, NULL);
    loop_watch(STDIN_FILENO, POLLIN, read_input, NULL);
    loop_run();
    buffer_free(&input);
}
