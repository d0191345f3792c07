#include "cli/snapshot/database.h"
#include "lib/base/text.h"
#include "tests/unit/unit.h"

// One folder at the start and later, as names with spaces between them. A name that ends in a slash is a folder's.
static const struct {
    const char *first, *later;
    const char *found; // the kind of the whole folder, or each member as NAME=MAIN
} cases[] = {
    {"a.db notes", "a.db a.db-shm a.db-wal notes", "a.db=a.db a.db-shm=a.db a.db-wal=a.db"},
    {"x x-journal", "", "x=x x-journal=x"},
    {"", "d.duckdb d.duckdb.wal", "d.duckdb=d.duckdb d.duckdb.wal=d.duckdb"},
    {"a b", "a-wal b-wal", "a=a a-wal=a b=b b-wal=b"},
    {"travel-journal", "travel-journal", ""},
    {"dev/ dev-journal", "dev/ dev-journal", ""},
    {"dev dev-journal/", "dev dev-journal/", ""},
    {"000003.log CURRENT LOCK MANIFEST-02 README", "000005.ldb CURRENT",
     "000003.log=CURRENT 000005.ldb=CURRENT CURRENT=CURRENT LOCK=CURRENT MANIFEST-02=CURRENT"},
    {"1.log CURRENT", "1.log CURRENT", ""},
    {"README", "README data.mdb lock.mdb", "data.mdb=data.mdb lock.mdb=data.mdb"},
    {"a.1.base.rdb a.1.incr.aof a.manifest", "",
     "a.1.base.rdb=a.manifest a.1.incr.aof=a.manifest a.manifest=a.manifest"},
    {"app.manifest", "app.manifest", ""},
    {"PG_VERSION base/ global/", "base/", "PostgreSQL"},
    {".gitkeep", ".gitkeep ibdata1 mysql/", "MySQL"},
    {"", "WiredTiger WiredTiger.wt", "MongoDB"},
    {"snap/ wal/", "snap/ wal/", "etcd"},
    {"main.c", "PG_VERSION global/ main.c", ""},
};

// The listing points into `names`.
static void make_listing(const char *text, StringList *names, Listing *listing) {
    list_split(names, text, ' ');
    listing->items = memory_allocate(names->count + 1, sizeof *listing->items);
    for (size_t i = 0; i < names->count; i++) {
        char *name = names->items[i];
        EntryKind kind = text_ends_with(name, "/") ? ENTRY_FOLDER : ENTRY_FILE;
        name[strcspn(name, "/")] = '\0';
        listing->items[listing->count++] = (Item){{.kind = kind}, name};
    }
}

static void files_that_belong_together_are_known_by_their_names(void **state) {
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_LIST StringList first_names = {0}, later_names = {0}, found = {0};
        AUTO_LISTING Listing first = {0}, later = {0};
        make_listing(cases[i].first, &first_names, &first);
        make_listing(cases[i].later, &later_names, &later);
        AUTO_DATABASE_FILES DatabaseFiles files = {0};
        database_find((Listing[]){first, later}, 2, &files);
        for (size_t at = 0; at < files.count; at++)
            list_adopt(&found, string_format("%s=%s", files.items[at].name, files.items[at].main));
        AUTO_FREE char *members = list_join(&found, " ");
        assert_string_equal(files.whole ? files.whole : members, cases[i].found);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(files_that_belong_together_are_known_by_their_names)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
