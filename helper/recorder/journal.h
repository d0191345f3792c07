// The writing end of the log: appends records to the chain, and keeps them in memory while the disk will not take them.
// helper/recorder/signing.h decides when to sign and when to wait for the disk.
#pragma once

#include "helper/recorder/settings.h"
#include "lib/audit/query.h"

typedef struct {
    AuditSettings settings;
    AuditSigner signer;
    char host[256];
    int folder, state;  // of the log's files; and of the key and the signed head, which is held locked
    int fd, retired_fd; // the current file, and the one before it until that has been synced
    char file[STORE_NAME_SIZE];
    uint64_t size;
    AuditPoint start;        // what precedes the oldest record that is kept
    AuditPoint written, tip; // the records between these two are in `pending`
    Buffer pending;
    uint64_t last_signed; // the sequence number that the last checkpoint has
    uint64_t lost;        // records dropped because `pending` was full
    json_t *digests;      // audit_settings_digests, as last recorded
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
// Deletes the oldest file if all of its records are older than the settings keep.
void journal_prune(Journal *journal);
void journal_close(Journal *journal);
