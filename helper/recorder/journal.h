// The writing end of the log: appends records to the chain, and keeps them in memory while the disk will not take them.
// Nothing here signs on its own accord or waits for the disk; helper/recorder/signing.h does both, out of the way.
#pragma once

#include "helper/recorder/settings.h"
#include "lib/audit/query.h"

typedef struct {
    AuditSettings settings;
    AuditSigner signer;
    char host[256];
    int folder, state;
    int fd, retired_fd; // the current file, and the one before it until that has been synced
    char file[STORE_NAME_SIZE];
    uint64_t size;
    AuditPoint start, written, tip; // records between `written` and `tip` are in `pending`
    Buffer pending;
    uint64_t last_signed, lost;
    json_t *digests; // settings_digests, as last recorded
} Journal;

// Takes the folders' descriptors over. Waits until no other recorder has them.
bool journal_open(Journal *journal, int folder, int state, const AuditSettings *settings, Error *error);
// `fields` is the text of a JSON object.
void journal_append(Journal *journal, AuditEvent event, const AuditSubject *subject, const char *fields);
// A record of the recorder's own. Takes `fields` over.
void journal_note(Journal *journal, AuditEvent event, json_t *fields);
// Fails if the log cannot be written, or its disk is so full that the room must be left to running sessions.
bool journal_check(Journal *journal, Error *error);
// Writes the record now if journal_check passes, and else not at all.
bool journal_commit(Journal *journal, AuditEvent event, const AuditSubject *subject, const char *fields, Error *error);
// Adds a checkpoint if any record lacks one, and moves to a new file if this one is full.
bool journal_checkpoint(Journal *journal, Error *error);
// The signed head of what has been written.
char *journal_head(const Journal *journal);
// Waits for the disk, then stores the head. In that order, so that a crash cannot leave the head ahead of the log.
bool journal_sync(const Journal *journal, Error *error);
// Drops the oldest file if it is past its time.
void journal_prune(Journal *journal);
void journal_close(Journal *journal);
