// What the probe does when it plays the agent. It judges nothing: verify looks at what has come of it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// `words` come in threes: a verb, a path and a text. An act that fails is reported, and the next is made. False if the
// words are not understood.
bool acts_perform(char *const *words, size_t count);
