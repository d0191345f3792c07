// The one JSON answer of `tool call`, `run --json` and MCP. docs/tools.md has its fields.
#pragma once

#include "cli/session/session.h"

#define AUTO_ANSWER AUTO(answer_free)
#define ANSWER_NO_REDACT_OPTION                                                                                        \
    { "no-redact", 0, NULL, "leave what looks like a secret in the JSON answer's output" }

enum { ANSWER_MAX_OUTPUT = 64 << 20, ANSWER_MAX_NOTICES = 20 };

typedef enum {
    CODE_NONE,
    CODE_INVALID_INPUT,
    CODE_POLICY_DENIED,
    CODE_TOOL_FAILED,
    CODE_TOOL_TIMEOUT,
    CODE_LIMIT_EXCEEDED,
    CODE_DEPTH_EXCEEDED,
    CODE_FUSE_BLOWN,
} AnswerCode;

typedef struct Answer {
    int64_t started;
    size_t output_limit; // in bytes, of each stream
    bool idempotent;
    bool keeps_secrets;              // --no-redact
    Buffer streams[STREAM_TERMINAL]; // a little over the limit, so that a token across the cut is seen whole
    StringList notices;
    int status;
    AnswerCode code;
    char *message;
    const char *limit;
    bool retryable;
    char session[SESSION_ID_LENGTH + 1];
    json_t *output;
    bool is_output_redacted;
} Answer;

extern const Option answer_options[]; // --no-redact

// `arguments` may be NULL for an answer that will hold no output.
Answer answer_new(const Arguments *arguments);
void answer_free(Answer *answer);
// Call this before any output is gathered. 0 stands for the default.
void answer_limit_output(Answer *answer, uint64_t bytes);
// A RelayTap that keeps output for the Answer in `context`, and passes none on.
void answer_gather(int stream, Buffer *bytes, void *context);
bool answer_is_truncated(const Answer *answer, int stream);

// Records that nothing ran, and why. Returns false.
bool answer_refuse(Answer *answer, AnswerCode code, const Error *error);
// The same for a start that failed. The code follows from the error's REFUSAL code (lib/proto/protocol.h) if it has
// one, and is `otherwise` if not.
void answer_take_refusal(Answer *answer, AnswerCode otherwise, const Error *error);
void answer_fail(Answer *answer, AnswerCode code, const char *message);
void answer_take_outcome(Answer *answer, Outcome outcome);
// Runs the session, and fills the answer with its output and its outcome, or with why it did not start.
void answer_run(Answer *answer, Session *session);

const char *answer_code_name(AnswerCode code);
json_t *answer_to_json(const Answer *answer);
// Prints it on one line. Returns the exit status, which is 0 only if it is ok.
int answer_print(const Answer *answer);
// A Command's `misused`: answers INVALID_INPUT.
int answer_misuse(const Arguments *arguments, Error *error);
