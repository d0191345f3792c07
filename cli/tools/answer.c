#include "cli/tools/answer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/audit/redact.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

enum { MAX_TOKEN_BYTES = 16 << 10 };

const Option answer_options[] = {ANSWER_NO_REDACT_OPTION, {0}};

Answer answer_new(const Arguments *arguments) {
    return (Answer){.started = clock_now_ms(),
                    .output_limit = POLICY_DEFAULT_OUTPUT,
                    .keeps_secrets = arguments && arguments_has(arguments, "no-redact")};
}

void answer_free(Answer *answer) {
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        buffer_free(&answer->streams[stream]);
    list_free(&answer->notices);
    memory_release(&answer->message);
    json_decref(TAKE(answer->output));
}

void answer_limit_output(Answer *answer, uint64_t bytes) {
    if (bytes == 0)
        bytes = POLICY_DEFAULT_OUTPUT;
    answer->output_limit = bytes < ANSWER_MAX_OUTPUT ? (size_t)bytes : ANSWER_MAX_OUTPUT;
}

void answer_gather(int stream, Buffer *bytes, void *context) {
    Answer *answer = context;
    if (stream != STREAM_OUTPUT && stream != STREAM_ERRORS)
        return;
    size_t room = answer->output_limit + MAX_TOKEN_BYTES - answer->streams[stream].length;
    buffer_append(&answer->streams[stream], buffer_text(bytes), bytes->length < room ? bytes->length : room);
    buffer_consume(bytes, bytes->length);
}

bool answer_is_truncated(const Answer *answer, int stream) {
    return answer->streams[stream].length > answer->output_limit;
}

void answer_fail(Answer *answer, AnswerCode code, const char *message) {
    answer->code = code;
    free(answer->message);
    answer->message = redact_text(message);
}

bool answer_refuse(Answer *answer, AnswerCode code, const Error *error) {
    answer->status = STATUS_REFUSED;
    answer_fail(answer, code, error->message);
    return false;
}

void answer_take_refusal(Answer *answer, AnswerCode otherwise, const Error *error) {
    static const struct {
        int cause;
        AnswerCode code;
        const char *limit;
        bool retryable;
    } causes[] = {
        {REFUSAL_DEPTH, CODE_DEPTH_EXCEEDED, "depth"},
        {REFUSAL_FUSE, CODE_FUSE_BLOWN, "fuse"},
        {REFUSAL_CALLS, CODE_LIMIT_EXCEEDED, "calls"},
        {REFUSAL_PARALLEL, CODE_LIMIT_EXCEEDED, "parallel", true},
        {REFUSAL_SESSIONS, CODE_LIMIT_EXCEEDED, "sessions", true},
        {ECONNREFUSED, CODE_TOOL_FAILED, NULL, true},
    };
    answer_refuse(answer, otherwise, error);
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (causes[i].cause == error->code) {
            answer->code = causes[i].code;
            answer->limit = causes[i].limit;
            answer->retryable = causes[i].retryable;
        }
    }
}

static AnswerCode code_of_exit(ExitReason reason) {
    switch (reason) {
    case EXIT_REASON_TIME:
        return CODE_TOOL_TIMEOUT;
    case EXIT_REASON_FUSE:
        return CODE_FUSE_BLOWN;
    case EXIT_REASON_DEPTH:
        return CODE_DEPTH_EXCEEDED;
    default:
        return exit_reasons[reason].limit ? CODE_LIMIT_EXCEEDED : CODE_TOOL_FAILED;
    }
}

void answer_take_outcome(Answer *answer, Outcome outcome) {
    const ExitReasonName *name = &exit_reasons[outcome.reason];
    answer->status = outcome.status;
    answer->limit = name->limit;
    answer->retryable = outcome.reason == EXIT_REASON_TIME && answer->idempotent;
    if (name->explanation) {
        answer_fail(answer, code_of_exit(outcome.reason), name->explanation);
    } else if (outcome.status != 0) {
        AUTO_FREE char *message = string_format("the command exited with status %d", outcome.status);
        answer_fail(answer, code_of_exit(outcome.reason), message);
    }
}

static void exit_without_reader(void *context) {
    _exit(STATUS_REFUSED); // the supervisor ends a session whose CLI has gone
}

// A command whose output is gathered never reads a terminal. It also ends when nobody is left to read the answer.
static void prepare_streams(bool with_input) {
    if (!with_input || isatty(STDIN_FILENO)) {
        AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
        if (nothing >= 0)
            dup2(nothing, STDIN_FILENO);
    }
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode))
        loop_watch(STDOUT_FILENO, POLLHUP, exit_without_reader, NULL);
}

static void limit_by_policy(const Policy *policy, void *answer) {
    answer_limit_output(answer, setting_or_default(&policy->limits.output, POLICY_DEFAULT_OUTPUT));
}

static void keep_notice(const char *text, void *context) {
    Answer *answer = context;
    if (answer->notices.count < ANSWER_MAX_NOTICES)
        list_add(&answer->notices, text);
}

static const OutputCollector collector = {
    .begin = limit_by_policy,
    .take_output = answer_gather,
    .take_notice = keep_notice,
};

static AnswerCode code_of_failed_session(const Session *session) {
    if (session->started)
        return CODE_TOOL_FAILED;
    // The service was reached, but no plan was drawn up yet, so the fault lies in a flag or a file.
    bool is_malformed = session->service.id[0] && !session->plan.project;
    return is_malformed ? CODE_INVALID_INPUT : CODE_POLICY_DENIED;
}

void answer_run(Answer *answer, Session *session) {
    Error error = {0};
    session->collector = &collector;
    session->collector_context = answer;
    prepare_streams(!session->launch.is_tool);
    bool ran = session_run(session, &error) != COMMAND_FAILED;
    list_extend(&answer->notices, &session->loaded.warnings);
    if (session->started)
        memcpy(answer->session, session->service.id, sizeof answer->session);
    if (ran)
        answer_take_outcome(answer, session->outcome);
    else if (answer->code == CODE_NONE)
        answer_take_refusal(answer, code_of_failed_session(session), &error);
}

const char *answer_code_name(AnswerCode code) {
    static const char *const names[] = {
        [CODE_INVALID_INPUT] = "INVALID_INPUT",   [CODE_POLICY_DENIED] = "POLICY_DENIED",
        [CODE_TOOL_FAILED] = "TOOL_FAILED",       [CODE_TOOL_TIMEOUT] = "TOOL_TIMEOUT",
        [CODE_LIMIT_EXCEEDED] = "LIMIT_EXCEEDED", [CODE_DEPTH_EXCEEDED] = "DEPTH_EXCEEDED",
        [CODE_FUSE_BLOWN] = "FUSE_BLOWN",
    };
    return names[code];
}

// The stream up to the limit, with each credential that starts there redacted. Sets `is_redacted` if any was.
static json_t *show_stream(const Answer *answer, int stream, bool *is_redacted) {
    const char *text = buffer_text(&answer->streams[stream]);
    size_t size = answer->streams[stream].length;
    size_t cut = text_fit(text, size, answer->output_limit);
    if (answer->keeps_secrets)
        return json_from_bytes(text, cut);
    AUTO_BUFFER Buffer clean = {0};
    if (redact_append(&clean, text, size, cut))
        *is_redacted = true;
    return json_from_bytes(buffer_text(&clean), clean.length);
}

static json_t *show_failure(const Answer *answer) {
    if (answer->code == CODE_NONE)
        return NULL;
    return json_pack("{ss so sb ss*}", "code", answer_code_name(answer->code), "message",
                     json_from_text(answer->message), "retryable", answer->retryable, "limit", answer->limit);
}

static json_t *show_notices(const Answer *answer) {
    if (answer->notices.count == 0)
        return NULL;
    json_t *notices = json_array();
    for (size_t i = 0; i < answer->notices.count && i < ANSWER_MAX_NOTICES; i++) {
        AUTO_FREE char *clean = redact_text(answer->notices.items[i]);
        json_array_append_new(notices, json_from_text(clean));
    }
    return notices;
}

json_t *answer_to_json(const Answer *answer) {
    bool truncated = answer_is_truncated(answer, STREAM_OUTPUT) || answer_is_truncated(answer, STREAM_ERRORS);
    json_int_t duration_ms = clock_now_ms() - answer->started;
    const char *session = answer->session[0] ? answer->session : NULL;
    bool is_redacted = answer->is_output_redacted;
    json_t *output = show_stream(answer, STREAM_OUTPUT, &is_redacted);
    json_t *errors = show_stream(answer, STREAM_ERRORS, &is_redacted);
    return json_pack("{sb si so so sb so* sI so* sO* so* ss*}", "ok", !answer->code, "exit", answer->status, "stdout",
                     output, "stderr", errors, "truncated", truncated, "redacted", is_redacted ? json_true() : NULL,
                     "duration_ms", duration_ms, "error", show_failure(answer), "output", answer->output, "notices",
                     show_notices(answer), "session", session);
}

int answer_print(const Answer *answer) {
    AUTO_JSON *document = answer_to_json(answer);
    json_dumpf(document, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    if (answer->status != 0)
        return answer->status;
    return answer->code == CODE_NONE ? 0 : STATUS_NO;
}

int answer_misuse(const Arguments *arguments, Error *error) {
    AUTO_ANSWER Answer answer = answer_new(NULL);
    answer_refuse(&answer, CODE_INVALID_INPUT, error);
    return answer_print(&answer);
}
