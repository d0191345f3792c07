// Whatever reads the log does so in a child process without the key, so a slow reader holds nobody up.
#pragma once

#include "helper/recorder/journal.h"

// Starts to answer `query` on `connection`, which the caller should then close. `uid` is who asks.
bool reader_start(Journal *journal, int connection, int64_t uid, AuditQuery *query, Error *error);
// Starts or stops sending each new record to syslog, as the settings say.
void reader_forward(Journal *journal);
// Whether a child needs every file to stay where it is.
bool reader_is_verifying(void);
// Call for each child that has ended.
void reader_reaped(pid_t child);
