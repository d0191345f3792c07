// This uses PCRE2's DFA matcher, which follows every alternative at once, as POSIX's matchers do. The usual matcher
// backtracks: a pattern such as (a|aa)+$ would then take exponential time, and a long text would take much memory.
#include "cli/tools/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/tools/regex_syntax.h"

enum {
    // PCRE2 counts one for each place where it tries a match, so this is above the length of any text.
    MATCH_LIMIT = 100 * 1000 * 1000,
    // Only a lookaround or a recursion takes depth or heap, and regex_syntax.c lets neither through.
    DEPTH_LIMIT = 1,
    HEAP_LIMIT_KIB = 1024,
    WORKSPACE_INTS = 6 << 15, // six for each state that can be active at once
    STEPS_PER_CLOCK_READING = 256,
    COMPILE_OPTIONS = PCRE2_DOLLAR_ENDONLY | // $ does not match before a final newline
                      PCRE2_NEVER_UTF | PCRE2_NEVER_UCP | PCRE2_NO_AUTO_CAPTURE |
                      // Both of these shortcuts pass over callouts, and the limit is checked in those.
                      PCRE2_NO_AUTO_POSSESS | PCRE2_NO_START_OPTIMIZE,
};

static int64_t processor_time_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

RegexLimit regex_limit_new(uint64_t processor_ms) {
    uint64_t capped_ms = processor_ms < UINT32_MAX ? processor_ms : UINT32_MAX;
    return (RegexLimit){.deadline_ns = processor_time_ns() + (int64_t)capped_ms * 1000000};
}

// PCRE2's own match limit starts afresh for each text, and does not count the work within one try. So PCRE2 also calls
// this at the start of each try and after each repeat. A negative result ends the match.
static int take_step(pcre2_callout_block *block, void *context) {
    RegexLimit *limit = context;
    limit->steps++;
    if (limit->steps % STEPS_PER_CLOCK_READING != 0)
        return 0;
    return processor_time_ns() < limit->deadline_ns ? 0 : PCRE2_ERROR_MATCHLIMIT;
}

static pcre2_code *compile(const char *pattern, Error *error) {
    AUTO_BUFFER Buffer source = {0};
    if (!regex_syntax_read(pattern, &source, error))
        return NULL;
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    if (!context) {
        error_set(error, "there is no memory to compile it");
        return NULL;
    }
    // The default depends on how PCRE2 was built, and under some a search never starts between a CR and an LF.
    pcre2_set_newline(context, PCRE2_NEWLINE_LF);
    pcre2_set_parens_nest_limit(context, REGEX_MAX_BYTES);
    int cause = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)source.data, source.length, COMPILE_OPTIONS, &cause, &offset, context);
    pcre2_compile_context_free(context);
    if (!code) {
        PCRE2_UCHAR message[256];
        pcre2_get_error_message(cause, message, sizeof message);
        error_set(error, "%s", (const char *)message);
    }
    return code;
}

bool regex_check(const char *pattern, Error *error) {
    pcre2_code *code = compile(pattern, error);
    if (!code)
        return error_set(error,
                         "not a supported pattern: up to %d bytes of POSIX extended syntax with \\d, \\w, \\s and "
                         "(?:), and repeats of up to %d; here, %s",
                         REGEX_MAX_BYTES, REGEX_MAX_REPEATS, error->message);
    pcre2_code_free(code);
    return true;
}

// Returns what pcre2_dfa_match does.
static int run(const pcre2_code *code, const char *text, size_t size, RegexLimit *limit) {
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    int result = PCRE2_ERROR_NOMEMORY;
    if (context && match) {
        pcre2_set_match_limit(context, MATCH_LIMIT);
        pcre2_set_depth_limit(context, DEPTH_LIMIT);
        pcre2_set_heap_limit(context, HEAP_LIMIT_KIB);
        pcre2_set_callout(context, take_step, limit);
        // PCRE2 needs no zeroes in it, and a list may have a great many values to match.
        int *workspace = memory_resize(NULL, WORKSPACE_INTS, sizeof *workspace);
        result = pcre2_dfa_match(code, (PCRE2_SPTR)text, size, 0, PCRE2_DFA_SHORTEST, match, context, workspace,
                                 WORKSPACE_INTS);
        free(workspace);
    }
    pcre2_match_data_free(match);
    pcre2_match_context_free(context);
    return result;
}

RegexResult regex_search(const char *pattern, const char *text, size_t size, RegexLimit *limit) {
    if (memchr(text, '\0', size))
        return REGEX_NO_MATCH;
    pcre2_code *code = compile(pattern, &(Error){0});
    if (!code)
        return REGEX_NO_MATCH;
    int result = run(code, text, size, limit);
    pcre2_code_free(code);
    if (result >= 0)
        return REGEX_MATCH;
    return result == PCRE2_ERROR_NOMATCH ? REGEX_NO_MATCH : REGEX_OVER_LIMIT;
}
