// A session's output as an asciicast (version 2), with tokens redacted. What is typed is never in it, unless echoed.
#pragma once

#include "lib/audit/record.h"

enum { ASCIICAST_MAX_BYTES = 256 << 20 }; // past this a recording ends with a marker that says so

typedef struct Asciicast Asciicast;

// Takes `fd` over.
Asciicast *asciicast_begin(int fd, unsigned columns, unsigned rows, const StringList *command);
// `milliseconds` counts from the start. Any bytes may come, cut anywhere.
void asciicast_output(Asciicast *cast, int64_t milliseconds, const char *bytes, size_t size);
void asciicast_resize(Asciicast *cast, int64_t milliseconds, unsigned columns, unsigned rows);
// Frees it, and gives the hash of the file. False if some of it could not be written.
bool asciicast_end(Asciicast *cast, char digest[AUDIT_HASH_SIZE], Error *error);
