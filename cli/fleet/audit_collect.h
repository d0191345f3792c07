// `fleet audit`: collecting and verifying each host's audit log. A host's key is trusted on first use. From then on its
// log must be signed with that key, and must still hold the newest record that was seen the time before.
//
// The caller's state folder keeps, in fleet/: HOST.head, with that key and record; HOST.jsonl, the last bundle that
// verified; and HOST.suspect, a later one that did not.
#pragma once

#include "cli/audit/filter.h"
#include "cli/fleet/fanout.h"

#define AUTO_AUDIT_COLLECTION AUTO(audit_collection_free)
#define NO_AUDIT_COLLECTION ((AuditCollection){.lock = -1})

typedef struct {
    char *folder;
    int lock;
    StringList forgotten; // the hosts to treat as never seen
} AuditCollection;

// Makes and locks the folder. Fails if another `fleet audit` has it.
bool audit_collection_open(AuditCollection *collection, Error *error);
// A HostJob, whose context is the AuditCollection.
bool audit_collect_host(const Host *host, json_t *row, const void *context, Error *error);
// Writes one HTML report of the hosts in fanout_run's `rows`. If no bundle was collected, it writes nothing.
bool audit_collection_report(const AuditCollection *collection, const json_t *rows, const Filter *filter,
                             const char *path, Error *error);
void audit_collection_free(AuditCollection *collection);
