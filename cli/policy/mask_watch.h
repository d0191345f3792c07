// Keeping files masked while a session runs. A mask is mounted on one file, so it is lost when the caller's editor
// saves by renaming a new file over the old.
#pragma once

#include "cli/policy/masks.h"

// Follows each search, even one that found nothing. Must have search->found masked, and tell the person of
// search->fresh. Given a failure, it must end the session.
typedef void MaskHandler(const MaskSearch *search, const Error *failure, void *context);

// Watches from lib/base/loop.h's loop until mask_watch_stop. One search at a time.
void mask_watch_start(MaskSearch *search, MaskHandler *handler, void *context);
// Searches everything again at once, as after a time in which no event was read.
void mask_watch_catch_up(void);
void mask_watch_stop(void);
