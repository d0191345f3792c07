// The ceiling that an operator wants the hosts to have.
#pragma once

#include "lib/base/buffer.h"

// Gives the file's own bytes, once they have been found to be a policy.
bool ceiling_file_read(const char *path, Buffer *bytes, Error *error);
