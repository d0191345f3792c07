#include "cli/snapshot/risk_scan.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "cli/fs/native.h"
#include "cli/snapshot/risk_judge.h"
#include "cli/snapshot/search_path.h"
#include "cli/snapshot/walk_file.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { FIRST_MAX_NAMES = 500, LAST_MAX_NAMES = 2000000, FIRST_MAX_HASHED_BYTES = 256 << 10 };

typedef struct {
    const RiskScan *scan;
    json_t *changed; // NULL in the first scan
    StringList *unchecked;
    RiskJudge judge;
    StringList folders; // those that have been found, the nearest to the top first
    json_t *traits;     // for some of them, their FolderTraits
    StringList links;   // those that have changed. They are judged last, when all that they could lead to is known
    size_t names, hashed_bytes;
} Scanner;

typedef enum {
    // Packages or a cache. These hold most of a project's files, so only folders whose names have changed are entered.
    FOLDER_BULK = 1,
    FOLDER_PARENT_CHANGED = 2,
    FOLDER_MOVED_IN = 4, // it may have come from elsewhere, so the age of its files says nothing
} FolderTraits;

typedef struct {
    const char *path;
    int fd; // -1 if it did not have to be opened
    unsigned traits;
    bool has_changed; // a name in it has, or it was moved
    bool is_flagged;  // any file in it is risky
} Folder;

static bool is_recent(const Scanner *scanner, const struct stat *status) {
    return native_changed(status) >= scanner->scan->started;
}

static json_t *stamp_status(const struct stat *status) {
    // A nested repository counts by being there.
    long long changed = S_ISDIR(status->st_mode) ? 0 : native_changed(status);
    return json_sprintf("%ju %lld", (uintmax_t)status->st_ino, changed);
}

// Git rewrites a file on each switch of branch, and sharing by ACL moves its times, so contents count where they are
// known.
static json_t *stamp_contents(Scanner *scanner, const char *path, const struct stat *status) {
    AUTO_BUFFER Buffer contents = {0};
    if (!risk_tree_read(&scanner->judge.now, path, &contents))
        return json_null();
    Hash hash = hash_of(buffer_text(&contents), contents.length);
    return json_sprintf("%o %s", (unsigned)(status->st_mode & (S_IFMT | S_IXUSR)),
                        hash_to_text(&hash, (char[HASH_TEXT_BYTES]){0}));
}

static void note_first(Scanner *scanner, const char *path, const struct stat *status, Risk risk) {
    bool is_worth_reading = risk != RISK_PROGRAM && scanner->hashed_bytes + status->st_size <= FIRST_MAX_HASHED_BYTES;
    if (is_worth_reading)
        scanner->hashed_bytes += status->st_size;
    json_t *contents = is_worth_reading ? stamp_contents(scanner, path, status) : json_null();
    json_object_set_new_nocheck(scanner->scan->stamps, path, json_pack("[oo]", stamp_status(status), contents));
}

static bool differs_from_stamp(Scanner *scanner, const char *path, const struct stat *status, const json_t *stamp) {
    AUTO_JSON *status_now = stamp_status(status);
    bool has_same_status = json_equal(status_now, json_array_get(stamp, 0));
    const json_t *contents = json_array_get(stamp, 1);
    if (json_is_null(contents))
        return !has_same_status;
    if (has_same_status && !is_recent(scanner, status))
        return false;
    AUTO_JSON *contents_now = stamp_contents(scanner, path, status);
    return !json_equal(contents_now, contents);
}

// Any work in a repository moves its folder's times, so it is new only if it was made or renamed meanwhile.
static bool is_new_repository(const Scanner *scanner, const Folder *folder, const char *path,
                              const struct stat *status) {
    AUTO_FREE char *whole = path_join(scanner->scan->path, path);
    int64_t born = native_born(whole, status);
    if (!folder->has_changed || !is_recent(scanner, status))
        return false;
    return born == 0 || born >= scanner->scan->started || native_changed(status) != native_modified(status);
}

static bool has_changed(Scanner *scanner, const Folder *folder, const char *path, const struct stat *status) {
    const json_t *stamp = json_object_get(scanner->scan->stamps, path);
    if (stamp)
        return differs_from_stamp(scanner, path, status, stamp);
    if (folder->traits & FOLDER_MOVED_IN)
        return true;
    if (S_ISDIR(status->st_mode) && !json_object_get(scanner->scan->listed, folder->path))
        return is_new_repository(scanner, folder, path, status);
    return is_recent(scanner, status);
}

static void consider(Scanner *scanner, const Folder *folder, const char *path, const struct stat *status) {
    if (S_ISLNK(status->st_mode) && !scanner->scan->only_programs) {
        risk_watch_relative(&scanner->judge.watch, path);
        risk_watch_link(&scanner->judge.watch, path);
    }
    if (scanner->changed && !has_changed(scanner, folder, path, status))
        return;
    if (scanner->changed && S_ISLNK(status->st_mode)) {
        list_add(&scanner->links, path);
        return;
    }
    Entry entry = entry_from_status(status);
    Risk risk = risk_of_change(&scanner->judge, path, &(Entry){0}, &entry);
    if (risk && scanner->changed)
        json_object_set_new_nocheck(scanner->changed, path, json_integer(risk));
    else if (risk)
        note_first(scanner, path, status, risk);
}

static void queue_folder(Scanner *scanner, const Folder *parent, const char *path) {
    risk_watch_relative(&scanner->judge.watch, path);
    // The first scan delays the start, so it keeps to the tools' own folders.
    if (!scanner->changed && !risk_classify_below(path))
        return;
    unsigned traits = parent->traits & (FOLDER_BULK | FOLDER_MOVED_IN);
    traits |= parent->has_changed ? FOLDER_PARENT_CHANGED : 0;
    traits |= risk_is_package_folder(path_name(path)) ? FOLDER_BULK : 0;
    list_add(&scanner->folders, path);
    if (traits)
        json_object_set_new_nocheck(scanner->traits, path, json_integer(traits));
}

static void take_name(Scanner *scanner, const Folder *folder, const char *name, mode_t type) {
    bool is_top = strcmp(folder->path, ".") == 0;
    // Nearly every name ends here, with no system call of its own.
    bool any_may_count = is_top || folder->is_flagged || scanner->judge.watch.has_current;
    if (S_ISREG(type) && !any_may_count && !risk_name_may_count(name))
        return;
    AUTO_FREE char *path = path_join(folder->path, name);
    // What lies in a repository is the guard's to judge.
    bool is_repository = risk_inside_git(name) != NULL;
    struct stat status = {.st_mode = S_IFDIR};
    int base = folder->fd < 0 ? scanner->scan->folder : folder->fd;
    if ((!S_ISDIR(type) || is_repository) &&
        fstatat(base, folder->fd < 0 ? path : name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    if (!S_ISDIR(status.st_mode) || is_repository)
        consider(scanner, folder, path, &status);
    else if (!scanner->scan->only_programs)
        queue_folder(scanner, folder, path);
}

static bool has_room(const Scanner *scanner) {
    return scanner->names < (scanner->changed ? LAST_MAX_NAMES : FIRST_MAX_NAMES);
}

static bool get_listing(const RiskScan *scan, Folder *folder, const struct stat *status, Buffer *listing) {
    bool is_top = strcmp(folder->path, ".") == 0;
    AUTO_FREE char *whole = is_top ? string_copy(scan->path) : path_join(scan->path, folder->path);
    if (scan_cache_get(scan->listings, whole, status, listing))
        return true;
    folder->fd = tree_open(scan->folder, folder->path);
    // A name cannot be looked up in a folder that can only be read.
    if (folder->fd < 0 || fstatat(folder->fd, ".", &(struct stat){0}, 0) != 0)
        return false;
    return native_list(folder->fd, listing);
}

static bool has_cache_tag(const Buffer *listing) {
    mode_t type;
    size_t at = 0;
    for (const char *name; (name = listing_next(listing, &at, &type));)
        if (strcmp(name, "CACHEDIR.TAG") == 0)
            return true;
    return false;
}

static void list_folder(Scanner *scanner, Folder *folder, const struct stat *status) {
    AUTO_BUFFER Buffer listing = {0};
    if (!get_listing(scanner->scan, folder, status, &listing)) {
        if (folder->has_changed && scanner->changed)
            list_add(scanner->unchecked, folder->path);
        return;
    }
    if (strcmp(folder->path, ".") != 0 && has_cache_tag(&listing))
        folder->traits |= FOLDER_BULK;
    mode_t type;
    size_t at = 0;
    for (const char *name; (name = listing_next(&listing, &at, &type));) {
        if (!has_room(scanner))
            return;
        scanner->names++;
        take_name(scanner, folder, name, type);
    }
    if (!scanner->changed)
        json_object_set_new_nocheck(scanner->scan->listed, folder->path, json_true());
}

static void visit(Scanner *scanner, const char *path, bool is_watched) {
    Folder folder = {
        .path = path, .fd = -1, .traits = (unsigned)json_integer_value(json_object_get(scanner->traits, path))};
    struct stat status;
    if (fstatat(scanner->scan->folder, path, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno != ENOENT && errno != ENOTDIR && scanner->changed && folder.traits & FOLDER_PARENT_CHANGED)
            list_add(scanner->unchecked, path);
        return;
    }
    if (!S_ISDIR(status.st_mode)) {
        consider(scanner, &folder, path, &status);
        return;
    }
    folder.has_changed = scanner->changed && is_recent(scanner, &status);
    if (folder.traits & FOLDER_BULK && !folder.has_changed && !is_watched)
        return;
    folder.is_flagged = is_watched || risk_classify_below(path);
    // In a folder that the first scan listed, a file that it did not stamp is recent, or came with another folder.
    const json_t *listed = json_object_get(scanner->scan->listed, path);
    bool may_have_moved = is_watched || folder.traits & FOLDER_PARENT_CHANGED;
    if (folder.is_flagged && folder.has_changed && may_have_moved && !listed)
        folder.traits |= FOLDER_MOVED_IN;
    list_folder(scanner, &folder, &status);
    descriptor_close(&folder.fd);
}

static void run(Scanner *scanner) {
    const RiskScan *scan = scanner->scan;
    risk_judge_folder(&scanner->judge, &(RiskSetting){.project = scan->path, .on_path = &scan->on_path}, scan->folder);
    scanner->traits = json_object();
    if (!scan->only_programs)
        list_add(&scanner->folders, ".");
    // Both lists grow as they are worked through.
    const StringList *places = &scanner->judge.watch.places;
    for (size_t place = 0, folder = 0; has_room(scanner);) {
        if (place < places->count && (folder > 0 || scan->only_programs)) {
            if (!risk_inside_git(places->items[place]))
                visit(scanner, places->items[place], true);
            place++;
        } else if (folder < scanner->folders.count) {
            visit(scanner, scanner->folders.items[folder++], false);
        } else {
            break;
        }
    }
}

static void scanner_free(Scanner *scanner) {
    risk_judge_free(&scanner->judge);
    list_free(&scanner->folders);
    list_free(&scanner->links);
    json_decref(scanner->traits);
}

// Files get their times from a clock that only moves at each tick.
static int64_t file_clock(void) {
    struct timespec now;
#ifdef CLOCK_REALTIME_COARSE
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
#else
    clock_gettime(CLOCK_REALTIME, &now);
#endif
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// So that what has just been done is older than anything that the session does.
static void wait_for_tick(void) {
    int64_t now = walk_clock();
    for (int tries = 0; tries < 100 && file_clock() <= now; tries++)
        usleep(200);
}

static void drop_relative_entries(StringList *places) {
    AUTO_LIST StringList all = *places;
    *places = (StringList){0};
    for (size_t i = 0; i < all.count; i++)
        if (!text_starts_with(all.items[i], SEARCH_PATH_ANYWHERE))
            list_add(places, all.items[i]);
}

void risk_scan_begin(RiskScan *scan) {
    search_path_find(scan->path, &scan->on_path);
    if (scan->only_programs)
        drop_relative_entries(&scan->on_path);
    if (scan->only_programs && !scan->on_path.count)
        return;
    scan->stamps = json_object();
    scan->listed = json_object();
    AUTO(scanner_free) Scanner scanner = {.scan = scan};
    run(&scanner);
    if (scan->has_new_acls)
        wait_for_tick();
    scan->started = file_clock();
}

void risk_scan_end(const RiskScan *scan, json_t *changed, StringList *unchecked) {
    if (!scan->stamps)
        return;
    AUTO(scanner_free) Scanner scanner = {.scan = scan, .changed = changed, .unchecked = unchecked};
    run(&scanner);
    if (!has_room(&scanner))
        list_add(unchecked, ".");
    for (size_t i = 0; i < scanner.links.count; i++) {
        const char *link = scanner.links.items[i];
        Risk risk = risk_of_change(&scanner.judge, link, &(Entry){0}, &(Entry){.kind = ENTRY_LINK, .mode = 0777});
        if (risk)
            json_object_set_new_nocheck(changed, link, json_integer(risk));
    }
    const char *path = NULL;
    const json_t *stamp = NULL;
    json_object_foreach(scan->stamps, path, stamp) {
        if (risk_may_restrain(path) && risk_tree_kind(&scanner.judge.now, path) == ENTRY_ABSENT)
            json_object_set_new_nocheck(changed, path, json_integer(risk_classify(path, false)));
    }
}

void risk_scan_free(RiskScan *scan) {
    list_free(&scan->on_path);
    json_decref(scan->stamps);
    json_decref(scan->listed);
    *scan = (RiskScan){0};
}
