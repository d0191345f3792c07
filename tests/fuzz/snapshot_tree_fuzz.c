// The input as a folder's listing, and as changes from another host: lines of a kind's digit and a path.
#include <fcntl.h>
#include <unistd.h>

#include "cli/snapshot/merge.h"
#include "cli/snapshot/unified.h"
#include "tests/fuzz/fuzz.h"

static char folder[] = "/tmp/sandvault-fuzz-XXXXXX";

static void remove_store(void) {
    tree_remove(AT_FDCWD, folder, &(Error){0});
}

static void patch_and_show(ObjectStore *store, const char *text, Entry file) {
    AUTO_LIST StringList lines = {0};
    AUTO_CHANGES ChangeList changes = {0};
    list_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        file.kind = lines.items[i][0] & 7;
        changes_add(&changes, lines.items[i] + 1, NULL, &file);
    }
    Error error;
    Snapshot base, result;
    fuzz_require(snapshot_from_top(store, &(Entry){.kind = ENTRY_FOLDER}, &base, &error));
    if (!changes_patch(store, &base, &changes, &result, &error))
        return;
    AUTO_REVIEW Review review = {0};
    AUTO_MERGE Merge plan = {0};
    MergeRequest request = {base, result, base, -1, &(StringList){0}, "draft", .is_apply = true};
    FILE *nowhere = fopen("/dev/null", "w");
    fuzz_require(nowhere && review_make(store, &base, &result, NULL, true, &review, &error) &&
                 unified_print(&review, nowhere, nowhere, &error) && merge_compute(store, &request, &plan, &error));
    fclose(nowhere);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (strstr(folder, "XXXXXX"))
        fuzz_require(mkdtemp(folder) && atexit(remove_store) == 0);
    AUTO_OBJECTS ObjectStore store = {0};
    AUTO_LISTING Listing listing = {0};
    AUTO_BUFFER Buffer text = {0};
    Error error;
    Entry file = {.size = size, .kind = ENTRY_FILE, .mode = 0644};
    fuzz_require(objects_open(folder, &store, &error) && objects_put(&store, NULL, data, size, &file.hash, &error));
    if (listing_load(&store, &file.hash, &listing, &error))
        for (size_t i = 0; i < listing.count; i++)
            fuzz_require(!strchr(listing.items[i].name, '/') && listing_find(&listing, listing.items[i].name)->kind);
    buffer_append(&text, data, size);
    patch_and_show(&store, text.data, file);
    return 0;
}
