// Reading lib/proto/wire.h's frames from a buffer, for a program that serves many peers at once and so can wait for
// none of them. Such a program writes its frames with wire_append_frame.
#pragma once

#include "lib/proto/wire.h"

// Moves the first frame of `input` into `message`. False while it has not all come. A frame of another version, with
// descriptors, or over `limit` gives a malformed message, and nothing after it can be trusted.
bool wire_take_frame(Buffer *input, size_t limit, Message *message);
