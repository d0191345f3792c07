// An agent's predicate for `log`. The bridge puts it in brackets after a clause of its own, so it must not be able to
// close those brackets. And the language can call any Objective-C method, so only comparisons are let through.
#pragma once

#include "lib/base/error.h"

bool predicate_check(const char *text, Error *error);
