// What a report says, gathered from the records of one or more hosts in bounded memory.
#pragma once

#include "lib/audit/record.h"

#define AUTO_SUMMARY AUTO(summary_free)

enum { SUMMARY_MAX_SESSIONS = 1000, SUMMARY_MAX_ROWS = 2000, SUMMARY_MAX_ROWS_PER_SESSION = 100 };

typedef struct {
    json_t *rows;            // an object whose values are the rows, oldest first
    json_t *rows_of_session; // how many rows each session has brought
    json_int_t total;        // occurrences, with those left out
    json_int_t left_out;     // occurrences that have no row
    json_int_t source_rows;  // how many rows the source being read has brought
} Table;

// A source is a host's log or a bundle. Each row and session has "source", an index into `sources`. A row also has
// "count" and "time", that of the last.
typedef struct {
    json_t *sources;  // a verdict for each, with "verify", its latest record of that event
    json_t *verify;   // the same for the source being read
    json_t *sessions; // an object whose values are the sessions, oldest first; a row's "anchor" is a key
    Table tables[AUDIT_SECTION_COUNT];
    json_int_t session_count, source_sessions, sessions_left_out, tokens;
    char first_time[AUDIT_TIME_SIZE], last_time[AUDIT_TIME_SIZE];
} Summary;

void summary_begin(Summary *summary);
void summary_add_record(Summary *summary, json_t *record);
// Ends the records of one source.
void summary_add_verdict(Summary *summary, json_t *verdict);
void summary_free(Summary *summary);
