#include "cli/mcp/local.h"

#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#include "cli/client/inside.h"
#include "cli/tools/call.h"
#include "lib/base/loop.h"
#include "lib/base/status.h"

// The session's limits, and how often it has met them so far.
typedef struct {
    uint64_t kills; // for want of memory
    uint64_t refused_forks;
    uint64_t grace_ms, output;
} LimitState;

typedef struct {
    Answer answer;
    LimitState before;
    uint64_t timeout_ms;
    bool streams, keeps_secrets, timed_out;
    LocalWrapper *wrap;
} Run;

static LimitState read_limit_state(void) {
    AUTO_MESSAGE Message reply = {0};
    inside_call(&(Message){.type = INSIDE_LIMITS}, &reply, &(Error){0});
    LimitState state;
    uint64_t *fields[] = {&state.kills, &state.refused_forks, &state.grace_ms, &state.output};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *fields[i] = wire_get_number(&reply, INT64_MAX);
    return state;
}

static void kill_now(void *context) {
    job_signal(&((Request *)context)->job, SIGKILL);
}

static void run_out_of_time(void *context) {
    Request *request = context;
    Run *run = request->state;
    run->timed_out = true;
    job_signal(&request->job, SIGTERM);
    loop_after((int64_t)run->before.grace_ms, kill_now, request);
}

static void begin(Request *request) {
    Run *run = request->state;
    run->answer = answer_new(NULL);
    run->answer.keeps_secrets = run->keeps_secrets;
    run->before = read_limit_state();
    answer_limit_output(&run->answer, run->before.output);
    if (run->timeout_ms)
        loop_after((int64_t)run->timeout_ms, run_out_of_time, request);
}

static void release(Request *request) {
    Run *run = request->state;
    loop_cancel(run_out_of_time, request);
    loop_cancel(kill_now, request);
    answer_free(&run->answer);
    free(run);
}

static void take_output(int stream, Buffer *bytes, void *context) {
    const Request *request = context;
    Run *run = request->state;
    if (run->streams && !request->cancelled) {
        size_t size = sodium_base64_ENCODED_LEN(bytes->length, sodium_base64_VARIANT_ORIGINAL);
        AUTO_FREE char *data = memory_allocate(size, 1);
        sodium_bin2base64(data, size, (const unsigned char *)bytes->data, bytes->length,
                          sodium_base64_VARIANT_ORIGINAL);
        rpc_notify("sandvault/output", json_pack("{sO ss ss}", "id", request->id, "stream",
                                                 stream == STREAM_OUTPUT ? "stdout" : "stderr", "data", data));
    }
    answer_gather(stream, bytes, &run->answer);
}

// The limits belong to the whole session, so a failure is put down to one only if it was met while the command ran.
static ExitReason find_limit(const Run *run) {
    LimitState after = read_limit_state();
    if (after.kills > run->before.kills)
        return EXIT_REASON_MEMORY;
    if (after.refused_forks > run->before.refused_forks)
        return EXIT_REASON_PROCESSES;
    const char *scratch = getenv("AGENT_ROOT");
    struct statvfs disk;
    if (!scratch || statvfs(scratch, &disk) != 0)
        return EXIT_REASON_EXITED;
    if (disk.f_bavail == 0)
        return EXIT_REASON_DISK;
    if (disk.f_files > 0 && disk.f_ffree == 0)
        return EXIT_REASON_FILES;
    return EXIT_REASON_EXITED;
}

static void end(Job *job) {
    Request *request = job->context;
    Run *run = request->state;
    if (run->timed_out) {
        kill(-job->group, SIGKILL); // whatever in its group ignored SIGTERM
        answer_take_outcome(&run->answer, (Outcome){EXIT_REASON_TIME, STATUS_TIMED_OUT});
        answer_fail(&run->answer, CODE_TOOL_TIMEOUT, "the command did not finish within its timeout");
    } else {
        ExitReason reason = job->status == 0 ? EXIT_REASON_EXITED : find_limit(run);
        answer_take_outcome(&run->answer, (Outcome){reason, job->status});
    }
    json_t *answer = answer_to_json(&run->answer);
    rpc_succeed(request, run->wrap ? run->wrap(answer) : answer);
}

void local_run(Request *request, uint64_t timeout_ms, bool keeps_secrets, LocalWrapper *wrap) {
    Run *run = memory_allocate(1, sizeof *run);
    run->timeout_ms = timeout_ms;
    run->streams = !wrap && json_is_true_at(request->params, "stream");
    run->keeps_secrets = keeps_secrets;
    run->wrap = wrap;
    request->state = run;
    request->on_start = begin;
    request->release = release;
    request->job.on_output = take_output;
    request->job.on_end = end;
    rpc_enqueue(request);
}

static bool read_words(const json_t *words, StringList *list) {
    for (size_t i = 0; i < json_array_size(words); i++) {
        const json_t *word = json_array_get(words, i);
        if (!json_is_string(word) || strlen(json_string_value(word)) != json_string_length(word))
            return false;
        list_add(list, json_string_value(word));
    }
    return !words || json_is_array(words);
}

static bool read_bytes(const char *encoded, Buffer *bytes) {
    size_t size = strlen(encoded);
    size_t decoded = 0;
    bool valid = sodium_base642bin((unsigned char *)buffer_reserve(bytes, size + 1), size + 1, encoded, size, NULL,
                                   &decoded, NULL, sodium_base64_VARIANT_ORIGINAL) == 0;
    buffer_commit(bytes, valid ? decoded : 0);
    return valid;
}

static bool read_job(const json_t *params, Job *job) {
    const char *directory = json_text_at(params, "directory");
    job->directory = directory[0] ? string_copy(directory) : NULL;
    if (!read_words(json_object_get(params, "command"), &job->command))
        return false;
    if (job->command.count == 0)
        return false;
    if (!read_words(json_object_get(params, "variables"), &job->variables))
        return false;
    return read_bytes(json_text_at(params, "input"), &job->input);
}

void local_serve_run(Request *request) {
    if (!tools_are_outside()) {
        rpc_fail(request, RPC_METHOD, "only a server inside a sandbox has this method");
        return;
    }
    bool has_job = read_job(request->params, &request->job);
    json_int_t timeout_ms = json_integer_at(request->params, "timeout_ms");
    if (!has_job || timeout_ms < 0 || timeout_ms > INT32_MAX) {
        rpc_fail(request, RPC_PARAMS,
                 "command and variables are lists of text with no NUL, input is base64, and timeout_ms is under 2^31");
        return;
    }
    bool keeps_secrets = json_is_false(json_object_get(request->params, "redact"));
    local_run(request, (uint64_t)timeout_ms, keeps_secrets, NULL);
}
