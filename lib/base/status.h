// The exit statuses that are sandvault's own. Any other is the command's.
#pragma once

enum {
    STATUS_NO = 1, // a check's answer
    STATUS_TIMED_OUT = 124,
    STATUS_REFUSED = 125,
    STATUS_NOT_EXECUTABLE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};
