// Counts the model tokens that a reply reports, in the shapes of Anthropic, OpenAI and Gemini, streamed or not.
// Start one as `TokenUsage usage = {0}`.
#pragma once

#include <stdint.h>

#include "lib/base/buffer.h"

enum { USAGE_FIELD_COUNT = 10 };

typedef struct {
    Buffer window;                      // the end of the reply so far, where a report may have begun
    uint64_t fields[USAGE_FIELD_COUNT]; // the largest seen, since a stream repeats its running totals
} TokenUsage;

void token_usage_feed(TokenUsage *usage, const char *bytes, size_t size);
uint64_t token_usage_total(const TokenUsage *usage);
void token_usage_free(TokenUsage *usage);
