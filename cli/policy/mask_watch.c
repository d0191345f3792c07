#include "cli/policy/mask_watch.h"

#include <errno.h>

#include "cli/fs/watch.h"
#include "lib/base/loop.h"

enum {
    // Closing a watch takes longer than a whole short session, so it is opened late, and later still if there is no
    // cover yet to lose.
    WATCH_DELAY_MS = 25,
    IDLE_WATCH_DELAY_MS = 1000,
    POLL_MS = 50,   // without a watch
    SETTLE_MS = 20, // so that a run of moves costs one walk
};

static struct {
    MaskSearch *search;
    MaskHandler *handler;
    void *context;
    Watch *watch;
    size_t watched; // how many of the search's folders
    bool walk_due, polling;
} keeper;

static void forget_found(void) {
    masks_free(&keeper.search->found);
    list_free(&keeper.search->fresh);
}

static void poll_folders(void *context);

// A folder is looked at after its watch is in place, for what came in between.
static bool watch_new_folders(Error *error) {
    const StringList *folders = &keeper.search->folders;
    for (; keeper.watched < folders->count; keeper.watched++) {
        const char *folder = folders->items[keeper.watched];
        bool watched = keeper.watch && (watch_add(keeper.watch, folder, error) || error->code == ENOENT);
        if (!watched && !keeper.polling) {
            keeper.polling = true;
            loop_after(POLL_MS, poll_folders, NULL);
        }
        if (!mask_search_folder(keeper.search, folder, error))
            return false;
    }
    return true;
}

static void report(bool searched, Error *error) {
    searched = searched && watch_new_folders(error);
    size_t count = 0;
    for (MaskKind kind = 0; kind < MASK_KINDS; kind++)
        count += keeper.search->found.paths[kind].count;
    if (count || !searched)
        keeper.handler(keeper.search, searched ? NULL : error, keeper.context);
    forget_found();
}

static void poll_folders(void *context) {
    keeper.watched = keeper.polling = false;
    report(true, &(Error){0});
}

static void walk_again(void *context) {
    Error error = {0};
    keeper.watched = keeper.walk_due = false;
    report(mask_search_all(keeper.search, &error), &error);
}

static void on_change(const char *folder, const char *name, void *context) {
    Error error = {0};
    if (name) {
        // The folder may have the name of one that was watched and removed.
        AUTO_FREE char *path = string_format("%s/%s", folder, name);
        if (list_contains(&keeper.search->folders, path))
            keeper.watched = 0;
        report(mask_search_new(keeper.search, folder, name, &error), &error);
    } else if (folder) {
        report(mask_search_folder(keeper.search, folder, &error), &error);
    } else if (!keeper.walk_due) {
        keeper.walk_due = true;
        loop_after(SETTLE_MS, walk_again, NULL);
    }
}

static void begin(void *context) {
    keeper.watch = watch_open(on_change, NULL, &(Error){0});
    loop_cancel(poll_folders, NULL);
    poll_folders(NULL);
}

void mask_watch_start(MaskSearch *search, MaskHandler *handler, void *context) {
    keeper.search = search;
    keeper.handler = handler;
    keeper.context = context;
    forget_found();
    if (search->folders.count == 0)
        return;
    loop_after(POLL_MS, poll_folders, NULL);
    loop_after(json_object_size(search->covered) ? WATCH_DELAY_MS : IDLE_WATCH_DELAY_MS, begin, NULL);
}

void mask_watch_stop(void) {
    loop_cancel(begin, NULL);
    loop_cancel(walk_again, NULL);
    loop_cancel(poll_folders, NULL);
    watch_close(keeper.watch);
    keeper = (__typeof__(keeper)){0};
}
