// Where records come from: this host's log, or bundles from `audit export`. A fleet's audit starts here.
#pragma once

#include "lib/audit/query.h"

typedef struct {
    const char *bundle; // a path, "-" for standard input, or NULL for this host's log
    AuditTrust trust;   // borrowed; this host's log needs no key
} Evidence;

// Runs `query`, with the evidence's trust in place of its own, and returns what audit_query_log does. A verdict also
// has "source", a name for people, and "everyone", which is false if only the caller's records were shown.
// From this host, SELECT_ALL gives the lines of a bundle.
json_t *evidence_query(const Evidence *evidence, const AuditQuery *query, AuditVisitor visitor, Error *error);
// Checks the chain. The verdict is lib/audit/chain.h's: remember its "head" and "key" to hold the next bundle to them.
json_t *evidence_verify(const Evidence *evidence, Error *error);
// Prints a verdict for a person.
void evidence_print_verdict(const json_t *verdict);

// Adds a public key, given as its digits or as a file that holds them, to `keys`.
bool evidence_add_key(const char *text, StringList *keys, Error *error);
// The public key of this host's log.
bool evidence_host_key(char key[AUDIT_KEY_SIZE], Error *error);
