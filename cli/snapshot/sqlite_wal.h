// What a SQLite database holds once its write-ahead log is counted in. The last program to close a database copies the
// log into the main file, even if it only read. Both files then differ, though no row does.
#pragma once

#include "lib/base/buffer.h"

enum { SQLITE_MAX_BYTES = 256 << 20 };

// Makes `database` what a checkpoint would make it. Like SQLite, this takes the log up to its last intact commit.
// False if the result would be larger than SQLITE_MAX_BYTES, or than the two files could account for.
bool sqlite_wal_replay(const Buffer *log, Buffer *database);
