// Which files in a folder make up one database. Half of one state and half of another is a corrupt database, so a merge
// takes all of them or none. They are known by their names alone, since a database may be encrypted or too large to
// have been kept.
#pragma once

#include "cli/snapshot/listing.h"

#define AUTO_DATABASE_FILES AUTO(database_files_free)

typedef enum {
    ROLE_DATA,
    ROLE_MAIN,    // the file by which the database is opened
    ROLE_WAL,     // SQLite's write-ahead log
    ROLE_SCRATCH, // holds no data, and changes when the database is merely read
} DatabaseRole;

typedef struct {
    char *name;
    char *main;       // the name of the database's ROLE_MAIN file, which tells one database from another
    const char *kind; // such as "SQLite"
    DatabaseRole role;
} DatabaseFile;

// Start one as `AUTO_DATABASE_FILES DatabaseFiles files = {0}`.
typedef struct {
    DatabaseFile *items; // in byte order of their names
    size_t count;
    const char *whole;      // the kind of database that the whole folder is, with all below it; `items` is then empty
    const char *whole_main; // the name in it that has ROLE_MAIN
} DatabaseFiles;

// `listings` are of one folder at several times. The first is from before the changes that are being merged.
void database_find(const Listing *listings, size_t count, DatabaseFiles *files);
// NULL if the name belongs to no database.
const DatabaseFile *database_file_named(const DatabaseFiles *files, const char *name);
void database_files_free(DatabaseFiles *files);
