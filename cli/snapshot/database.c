#include "cli/snapshot/database.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "lib/base/text.h"

// A file that is named after its database: app.db-wal belongs to app.db.
static const struct {
    const char *suffix, *kind;
    DatabaseRole role;
} companions[] = {
    {"-wal", "SQLite", ROLE_WAL},
    {"-journal", "SQLite", ROLE_DATA},
    {"-shm", "SQLite", ROLE_SCRATCH},
    {".wal", "DuckDB", ROLE_DATA},
};

enum { MAX_PATTERNS = 10 };

// A database that is a folder. Every name here but `scratch` is a pattern for fnmatch.
typedef struct {
    const char *kind;
    const char *main, *second;         // a folder that has both of these is one; `second` may be NULL
    const char *members[MAX_PATTERNS]; // its other files; with none, it is all that the folder holds
    const char *scratch;
} Layout;

static const Layout layouts[] = {
    {"PostgreSQL", "PG_VERSION", "global"},
    {"MySQL", "ibdata1", "mysql"},
    {"MongoDB", "WiredTiger", "WiredTiger.wt"},
    {"etcd", "wal", "snap"},
    {"LevelDB or RocksDB",
     "CURRENT",
     "MANIFEST-*",
     {"MANIFEST-*", "OPTIONS-*", "IDENTITY", "LOG", "LOG.old*", "[0-9]*.log", "[0-9]*.ldb", "[0-9]*.sst",
      "[0-9]*.blob"},
     "LOCK"},
    {"Badger", "KEYREGISTRY", "MANIFEST", {"MANIFEST", "DISCARD", "[0-9]*.sst", "[0-9]*.vlog", "[0-9]*.mem"}, "LOCK"},
    {"LMDB", "data.mdb", NULL, {"data.mdb"}, "lock.mdb"},
    {"Redis", "*.manifest", "*.incr.aof", {"*.incr.aof", "*.base.aof", "*.base.rdb"}},
};

// The first name that fits the pattern, or NULL.
static const char *find_name(const Listing *listing, const char *pattern) {
    if (!strchr(pattern, '*'))
        return listing_find(listing, pattern)->kind ? pattern : NULL;
    for (size_t i = 0; i < listing->count; i++)
        if (fnmatch(pattern, listing->items[i].name, 0) == 0)
            return listing->items[i].name;
    return NULL;
}

// The name of the main file, if any of the listings shows a database of this layout.
static const char *find_main(const Layout *layout, const Listing *listings, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *main = find_name(&listings[i], layout->main);
        if (main && (!layout->second || find_name(&listings[i], layout->second)))
            return main;
    }
    return NULL;
}

// A name such as .gitkeep does not count.
static bool holds_files(const Listing *listing) {
    for (size_t i = 0; i < listing->count; i++)
        if (listing->items[i].name[0] != '.')
            return true;
    return false;
}

// A folder that held other files at first is no database, so planting two names in src/ does not tie its files
// together.
static const Layout *find_whole(const Listing *listings, size_t count) {
    size_t telling = holds_files(&listings[0]) ? 1 : count;
    for (const Layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++)
        if (!layout->members[0] && find_main(layout, listings, telling))
            return layout;
    return NULL;
}

static void add_file(DatabaseFiles *files, const char *name, const char *main, const char *kind, DatabaseRole role) {
    // The array doubles whenever the count is a power of two.
    if ((files->count & (files->count - 1)) == 0)
        files->items = memory_resize(files->items, 2 * files->count + 1, sizeof *files->items);
    files->items[files->count++] = (DatabaseFile){string_copy(name), string_copy(main), kind, role};
}

static bool is_member(const Layout *layout, const char *name) {
    for (size_t i = 0; i < MAX_PATTERNS && layout->members[i]; i++)
        if (fnmatch(layout->members[i], name, 0) == 0)
            return true;
    return false;
}

static void add_members(DatabaseFiles *files, const Layout *layout, const char *main, const Listing *listing) {
    for (size_t i = 0; i < listing->count; i++) {
        const char *name = listing->items[i].name;
        if (strcmp(name, main) == 0)
            add_file(files, name, main, layout->kind, ROLE_MAIN);
        else if (layout->scratch && strcmp(name, layout->scratch) == 0)
            add_file(files, name, main, layout->kind, ROLE_SCRATCH);
        else if (is_member(layout, name))
            add_file(files, name, main, layout->kind, ROLE_DATA);
    }
}

static bool is_ever_a_file(const Listing *listings, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (listing_find(&listings[i], name)->kind == ENTRY_FILE)
            return true;
    return false;
}

static void add_if_companion(DatabaseFiles *files, const Item *item, const Listing *listings, size_t count) {
    for (size_t i = 0; item->entry.kind == ENTRY_FILE && i < COUNT_OF(companions); i++) {
        if (!text_ends_with(item->name, companions[i].suffix))
            continue;
        int length = (int)(strlen(item->name) - strlen(companions[i].suffix));
        AUTO_FREE char *main = string_format("%.*s", length, item->name);
        if (!is_ever_a_file(listings, count, main))
            continue;
        add_file(files, main, main, companions[i].kind, ROLE_MAIN);
        add_file(files, item->name, main, companions[i].kind, companions[i].role);
    }
}

// Of two claims to one name, that of the database whose name comes first is first.
static int compare_files(const void *left, const void *right) {
    const DatabaseFile *first = left, *second = right;
    int order = strcmp(first->name, second->name);
    return order ? order : strcmp(first->main, second->main);
}

static void sort_and_drop_repeats(DatabaseFiles *files) {
    if (files->count == 0)
        return;
    qsort(files->items, files->count, sizeof *files->items, compare_files);
    size_t kept = 1;
    for (size_t i = 1; i < files->count; i++) {
        DatabaseFile *file = &files->items[i];
        if (strcmp(file->name, files->items[kept - 1].name) != 0) {
            files->items[kept++] = *file;
            continue;
        }
        free(file->name);
        free(file->main);
    }
    files->count = kept;
}

void database_find(const Listing *listings, size_t count, DatabaseFiles *files) {
    const Layout *whole = find_whole(listings, count);
    if (whole) {
        files->whole = whole->kind;
        files->whole_main = whole->main;
        return;
    }
    for (const Layout *layout = layouts; layout < layouts + COUNT_OF(layouts); layout++) {
        const char *main = layout->members[0] ? find_main(layout, listings, count) : NULL;
        for (size_t i = 0; main && i < count; i++)
            add_members(files, layout, main, &listings[i]);
    }
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; at < listings[i].count; at++)
            add_if_companion(files, &listings[i].items[at], listings, count);
    sort_and_drop_repeats(files);
}

static int compare_name(const void *name, const void *file) {
    return strcmp(name, ((const DatabaseFile *)file)->name);
}

const DatabaseFile *database_file_named(const DatabaseFiles *files, const char *name) {
    if (files->count == 0)
        return NULL;
    return bsearch(name, files->items, files->count, sizeof *files->items, compare_name);
}

void database_files_free(DatabaseFiles *files) {
    for (size_t i = 0; i < files->count; i++) {
        free(files->items[i].name);
        free(files->items[i].main);
    }
    free(files->items);
    *files = (DatabaseFiles){0};
}
