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

enum { LONGEST_TOKEN = 16 << 10 };

Answer answer_new(void) {
    return (Answer){.started = clock_now_ms(), .most = POLICY_USUAL_OUTPUT};
}

void answer_free(Answer *answer) {
    for (int stream = 0; stream < STREAM_TERMINAL; stream++)
        buffer_free(&answer->streams[stream]);
    list_free(&answer->notices);
    memory_release(&answer->message);
    json_decref(TAKE(answer->output));
}

void answer_limit_output(Answer *answer, uint64_t bytes) {
    answer->most = !bytes ? POLICY_USUAL_OUTPUT : bytes < ANSWER_MAX_OUTPUT ? (size_t)bytes : ANSWER_MAX_OUTPUT;
}

void answer_gather(int stream, Buffer *bytes, void *context) {
    Answer *answer = context;
    if (stream != STREAM_OUTPUT && stream != STREAM_ERRORS)
        return;
    size_t room = answer->most + LONGEST_TOKEN - answer->streams[stream].length;
    buffer_append(&answer->streams[stream], buffer_text(bytes), bytes->length < room ? bytes->length : room);
    buffer_consume(bytes, bytes->length);
}

bool answer_is_truncated(const Answer *answer, int stream) {
    return answer->streams[stream].length > answer->most;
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

void answer_take_outcome(Answer *answer, Outcome outcome) {
    const ExitReasonName *name = &exit_reasons[outcome.reason];
    answer->status = outcome.status;
    answer->limit = name->limit;
    answer->retryable = outcome.reason == EXIT_REASON_TIME && answer->idempotent;
    AnswerCode code = outcome.reason == EXIT_REASON_TIME    ? CODE_TOOL_TIMEOUT
                      : outcome.reason == EXIT_REASON_FUSE  ? CODE_FUSE_BLOWN
                      : outcome.reason == EXIT_REASON_DEPTH ? CODE_DEPTH_EXCEEDED
                      : name->limit                         ? CODE_LIMIT_EXCEEDED
                                                            : CODE_TOOL_FAILED;
    AUTO_FREE char *plain = string_format("the command exited with status %d", outcome.status);
    if (name->explanation || outcome.status != 0)
        answer_fail(answer, code, name->explanation ? name->explanation : plain);
}

static void leave_unheard(void *context) {
    _exit(STATUS_REFUSED); // the supervisor ends a session whose CLI has gone
}

static void prepare_streams(bool with_input) {
    AUTO_CLOSE int nothing = with_input && !isatty(STDIN_FILENO) ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing >= 0)
        dup2(nothing, STDIN_FILENO);
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode))
        loop_watch(STDOUT_FILENO, POLLHUP, leave_unheard, NULL);
}

static void limit_by_policy(const Policy *policy, void *answer) {
    answer_limit_output(answer, setting_or_default(&policy->limits.output, POLICY_USUAL_OUTPUT));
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

void answer_run(Answer *answer, Session *session) {
    Error error = {0};
    session->collector = &collector;
    session->collector_context = answer;
    prepare_streams(!session->launch.is_tool);
    bool ran = session_run(session, &error) != COMMAND_FAILED;
    list_extend(&answer->notices, &session->loaded.warnings);
    if (session->started)
        memcpy(answer->session, session->service.id, sizeof answer->session);
    // Until the project is known to be shareable, what is wrong lies in a flag or a file.
    bool malformed = session->service.id[0] && !session->plan.project;
    if (ran)
        answer_take_outcome(answer, session->outcome);
    else if (answer->code == CODE_NONE)
        answer_take_refusal(answer,
                            session->started ? CODE_TOOL_FAILED
                            : malformed      ? CODE_INVALID_INPUT
                                             : CODE_POLICY_DENIED,
                            &error);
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

static json_t *show_stream(const Answer *answer, int stream) {
    const char *text = buffer_text(&answer->streams[stream]);
    size_t size = answer->streams[stream].length, cut = size < answer->most ? size : answer->most, from = 0;
    for (int back = 0; back < 3 && cut > 0 && (text[cut] & 0xc0) == 0x80; back++)
        cut--;
    AUTO_BUFFER Buffer clean = {0};
    for (Credential found; from < cut && redact_find(text, size, from, &found) && found.start < cut;) {
        buffer_append(&clean, text + from, found.start - from);
        buffer_append_text(&clean, REDACTED);
        from = found.start + found.length;
    }
    if (from < cut)
        buffer_append(&clean, text + from, cut - from);
    return json_from_bytes(buffer_text(&clean), clean.length);
}

json_t *answer_to_json(const Answer *answer) {
    bool truncated = answer_is_truncated(answer, STREAM_OUTPUT) || answer_is_truncated(answer, STREAM_ERRORS);
    json_t *failure = !answer->code ? NULL
                                    : json_pack("{ss so sb ss*}", "code", answer_code_name(answer->code), "message",
                                                json_from_text(answer->message), "retryable", answer->retryable,
                                                "limit", answer->limit);
    json_t *notices = answer->notices.count ? json_array() : NULL;
    for (size_t i = 0; i < answer->notices.count && i < ANSWER_MAX_NOTICES; i++) {
        AUTO_FREE char *clean = redact_text(answer->notices.items[i]);
        json_array_append_new(notices, json_from_text(clean));
    }
    return json_pack("{sb si so so sb sI so* sO* so* ss*}", "ok", !answer->code, "exit", answer->status, "stdout",
                     show_stream(answer, STREAM_OUTPUT), "stderr", show_stream(answer, STREAM_ERRORS), "truncated",
                     truncated, "duration_ms", (json_int_t)(clock_now_ms() - answer->started), "error", failure,
                     "output", answer->output, "notices", notices, "session",
                     answer->session[0] ? answer->session : NULL);
}

int answer_print(const Answer *answer) {
    AUTO_JSON *document = answer_to_json(answer);
    json_dumpf(document, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    return answer->status ? answer->status : answer->code ? STATUS_NO : 0;
}

int answer_misuse(const Arguments *arguments, Error *error) {
    AUTO_ANSWER Answer answer = answer_new();
    answer_refuse(&answer, CODE_INVALID_INPUT, error);
    return answer_print(&answer);
}
