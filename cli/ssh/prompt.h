// Questions for the person, on their terminal. The standard streams belong to the connection.
#pragma once

#include "lib/base/buffer.h"

bool prompt_is_possible(void);
// `question` is escaped, line by line. False with no terminal, or once the program that started this one has gone.
bool prompt_ask(const char *question, bool shows_answer, Buffer *answer);
