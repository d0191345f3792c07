// Reads the log's folder or a bundle: checks the chain, picks out records, or both in one pass.
#pragma once

#include "lib/audit/chain.h"
#include "lib/audit/store.h"
#include "lib/proto/wire.h"

#define AUDIT_BIT(event) ((uint64_t)1 << (event))

// Each line of the recorder's answer starts with one of these.
enum {
    ANSWER_RECORD = 'R',
    ANSWER_CAUGHT_UP = 'C',
    ANSWER_VERDICT = 'V', // the last line is this or the next
    ANSWER_FAILED = 'F',
};

typedef enum {
    SELECT_NOTHING,
    SELECT_MATCHES,
    SELECT_ALL, // every line as it is, damaged or not
} AuditSelection;

// Start one as {.uid = AUDIT_NO_USER}. What is left empty matches everything.
typedef struct {
    AuditSelection selection;
    bool verify, follow;
    int64_t uid;
    char session[AUDIT_SESSION_SIZE]; // an ID or its start
    char since[AUDIT_TIME_SIZE], until[AUDIT_TIME_SIZE];
    uint64_t events; // the AUDIT_BIT of each
    AuditTrust trust;
} AuditQuery;

// Takes each selected line, without its newline. When following, `line` is NULL whenever nothing more has been written
// yet, and the visitor should then wait a little. Returning false ends the query.
typedef struct {
    bool (*visit)(const char *line, size_t size, void *context);
    void *context;
} AuditVisitor;

// The log at one moment.
typedef struct {
    int folder;
    AuditHead head;
    char last_file[STORE_NAME_SIZE]; // with `last_size`, where a running recorder had got to; else ""
    uint64_t last_size;
} AuditLog;

// Each returns chain_finish's verdict, {} if the query does not verify, or NULL if the log could not be read.
json_t *audit_query_log(const AuditLog *log, const AuditQuery *query, AuditVisitor visitor, Error *error);
// A bundle is a signed head on one line, then the log. `name` is for messages. `fd` may be a pipe.
json_t *audit_query_bundle(int fd, const char *name, const AuditQuery *query, AuditVisitor visitor, Error *error);

// The `events` of a query for all but those that are marked as bookkeeping.
uint64_t audit_query_usual_events(void);

// The uid and the keys are not sent: the recorder sets them.
void audit_query_put(Message *message, const AuditQuery *query);
void audit_query_get(Message *message, AuditQuery *query);
void audit_query_free(AuditQuery *query);
