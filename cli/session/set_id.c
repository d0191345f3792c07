// A set-ID file, or one with capabilities, gives rights to whoever runs it. The kernel takes those away when the file
// is written, but not when it is written through a shared mapping, nor when an ACL opens it to more users. No filter on
// system calls can tell which file such a call is about. So each of these files is found, and protected.
//
// The search lists every folder, so it keeps the listings for the scan for risky changes. It examines every file, so it
// also gives each of cli/fs/store_links.h a copy of its own.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/copy.h"
#include "cli/fs/native.h"
#include "cli/fs/store_links.h"
#include "cli/session/steps.h"
#include "cli/snapshot/workers.h"
#include "cli/ui/output.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"

enum {
    SMALL_TREE_ENTRIES = 400, // up to here, starting threads costs more than they save
    MAX_WAITING_FOLDERS = 64, // each is open
    MAX_FOLDER_PATH = PATH_MAX - NAME_MAX - 2,
    MAX_NOTICES = 5,
};

typedef struct {
    const Plan *plan;
    uid_t caller;
    int64_t began;
    Workers *workers; // NULL while the trees are taken to be small
    size_t entries;   // counted only then
    atomic_size_t waiting;
    bool separates; // store links; not for a session that is only planned
    atomic_size_t separated;
    pthread_mutex_t lock; // for what follows
    ScanCache *listings;
    StringList files, unsearchable;
    bool has_failed;
    Error failure;
} Search;

typedef struct {
    Search *search;
    Opened opened;
    char *path;
    int depth;
    bool lies_in_closed_folder;
} Folder;

static void note(Search *search, StringList *list, const char *path) {
    pthread_mutex_lock(&search->lock);
    list_add(list, path);
    pthread_mutex_unlock(&search->lock);
}

static void note_failure(Search *search, const char *path) {
    Error failure;
    error_errno(&failure, "cannot look in %s for set-ID files", path);
    pthread_mutex_lock(&search->lock);
    search->has_failed = true;
    search->failure = failure;
    pthread_mutex_unlock(&search->lock);
}

static bool is_too_large_for_one_thread(const Search *search) {
    return !search->workers && search->entries > SMALL_TREE_ENTRIES;
}

// An agent can give itself the right to write any file of the caller's. Under an ACL the group's bits show its mask.
static bool could_be_written(const Search *search, const struct stat *status) {
    return S_ISREG(status->st_mode) && (status->st_uid == search->caller || status->st_mode & (S_IWGRP | S_IWOTH));
}

static bool gives_rights(const char *path, const struct stat *status) {
    if (status->st_mode & (S_ISUID | S_ISGID))
        return true;
    return status->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH) && native_has_capabilities(path);
}

static void consider_file(Search *search, const char *path, const struct stat *status) {
    if (could_be_written(search, status) && gives_rights(path, status))
        note(search, &search->files, path);
}

static void separate_if_store_link(const Folder *folder, const char *name, const char *path,
                                   const struct stat *status) {
    Search *search = folder->search;
    if (!search->separates || !store_link_is_at(path, status) || gives_rights(path, status))
        return;
    Error failure = {0};
    if (store_link_separate(folder->opened.fd, name, status, &failure) || failure.code == ENOENT) {
        search->separated++;
        return;
    }
    error_wrap(&failure,
               "%s is a hard link, through which an agent could change your other projects; it cannot be given a copy "
               "of its own, so use --overlay",
               path);
    pthread_mutex_lock(&search->lock);
    search->has_failed = true;
    search->failure = failure;
    pthread_mutex_unlock(&search->lock);
}

static void enter_folder(const Folder *parent, const char *name, const char *path);

// False if the folder will not let its entries be examined.
static bool visit_entry(const Folder *folder, const char *name, mode_t type, const char *path) {
    bool is_folder = S_ISDIR(type);
    if (S_ISREG(type) || !type) {
        struct stat status;
        if (fstatat(folder->opened.fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            return errno != EACCES;
        is_folder = S_ISDIR(status.st_mode);
        consider_file(folder->search, path, &status);
        separate_if_store_link(folder, name, path, &status);
    }
    if (!is_folder)
        return true;
    // A share inside this one is read-only, or has a walk of its own.
    const Share *share = plan_find_share(folder->search->plan, path);
    if (!share || strcmp(share->path, path) != 0)
        enter_folder(folder, name, path);
    return true;
}

static void keep_listing(const Folder *folder, const Buffer *listing) {
    Search *search = folder->search;
    // One that was closed gets a new time of change as it is shut again.
    if (folder->opened.unlocked || strstr(folder->path, "/.git/"))
        return;
    pthread_mutex_lock(&search->lock);
    scan_cache_put(search->listings, folder->path, &folder->opened.status, search->began, listing);
    pthread_mutex_unlock(&search->lock);
}

static void visit_entries(const Folder *folder) {
    Search *search = folder->search;
    AUTO_BUFFER Buffer listing = {0};
    if (!native_list(folder->opened.fd, &listing)) {
        note(search, &search->unsearchable, folder->path);
        return;
    }
    char path[PATH_MAX];
    char *end = stpcpy(stpcpy(path, folder->path), "/");
    mode_t type;
    size_t at = 0;
    for (const char *name; (name = listing_next(&listing, &at, &type));) {
        if (!search->workers)
            search->entries++;
        if (is_too_large_for_one_thread(search))
            return;
        size_t length = strnlen(name, NAME_MAX);
        memcpy(end, name, length);
        end[length] = '\0';
        // A running agent may have closed it just now, to keep a file from being found.
        if (!visit_entry(folder, name, type, path)) {
            note(search, &search->unsearchable, folder->path);
            return;
        }
    }
    keep_listing(folder, &listing);
}

static void search_and_free(Folder *folder) {
    visit_entries(folder);
    opened_close(&folder->opened);
    free(folder->path);
    free(folder);
}

static void search_as_job(void *context, size_t number, size_t thread) {
    Folder *folder = context;
    folder->search->waiting--;
    search_and_free(folder);
}

// Decides, by errno, what becomes of a folder that could not be opened.
static void handle_unopened(Search *search, int parent, const char *name, const char *path) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
        return;
    if (errno != EACCES && errno != EPERM) {
        note_failure(search, path);
        return;
    }
    // Only one that is another user's, and that the caller cannot enter, is out of an agent's reach.
    struct stat status;
    bool is_anothers = fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid != search->caller;
    if (!is_anothers || faccessat(parent, name, X_OK, AT_EACCESS) == 0)
        note(search, &search->unsearchable, path);
}

// A closed folder of the caller's is opened for the moment, since an agent could open it too.
static void enter_folder(const Folder *parent, const char *name, const char *path) {
    Search *search = parent->search;
    if (parent->depth > TREE_MAX_DEPTH || strlen(path) > MAX_FOLDER_PATH) {
        note(search, &search->unsearchable, path);
        return;
    }
    Opened opened = {.fd = -1};
    if (!opened_open(parent->opened.fd, name, S_IRUSR | S_IXUSR, &opened)) {
        handle_unopened(search, parent->opened.fd, name, path);
        opened_close(&opened);
        return;
    }
    if (!S_ISDIR(opened.status.st_mode)) {
        opened_close(&opened);
        return;
    }
    Folder *folder = memory_allocate(1, sizeof *folder);
    *folder = (Folder){.search = search, .opened = opened, .path = string_copy(path), .depth = parent->depth + 1};
    folder->lies_in_closed_folder = parent->lies_in_closed_folder || parent->opened.unlocked;
    // A closed folder is shut again when its own job ends, so all that it holds is part of that job.
    if (!search->workers || search->waiting >= MAX_WAITING_FOLDERS || folder->lies_in_closed_folder) {
        search_and_free(folder);
        return;
    }
    search->waiting++;
    workers_add(search->workers, search_as_job, folder, 0);
}

// A share may be a single file.
static void enter_place(Search *search, const char *path) {
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISDIR(status.st_mode))
        consider_file(search, path, &status);
    else
        enter_folder(&(Folder){.search = search, .opened.fd = AT_FDCWD}, path, path);
}

static bool is_cleared_by_snapshot(const Session *session, const char *path) {
    for (const Capture *capture = session->captures; capture < session->captures + COUNT_OF(session->captures);
         capture++)
        if (capture->report.has_no_set_id_files && path_below(path, capture->project))
            return true;
    return false;
}

static void enter_writable_places(Search *search, const Session *session) {
    const Plan *plan = search->plan;
    // What is written in a view stays out of others' reach, and `apply` brings no set-ID bit or capability back.
    for (size_t i = plan->view_kind ? 1 : 0; i < plan->share_count; i++)
        if (plan->shares[i].access == SHARE_WRITE && !is_cleared_by_snapshot(session, plan->shares[i].path))
            enter_place(search, plan->shares[i].path);
    // An ephemeral session's is new.
    const char *shared = session->project.shared;
    if (!plan->ephemeral && shared[0])
        enter_place(search, shared);
}

static bool search_everywhere(Search *search, const Session *session, Error *error) {
    enter_writable_places(search, session);
    if (is_too_large_for_one_thread(search)) {
        list_free(&search->files);
        list_free(&search->unsearchable);
        search->workers = workers_create();
        enter_writable_places(search, session);
        if (!workers_run(search->workers, NULL, NULL, error))
            return false;
    }
    if (search->has_failed)
        *error = search->failure;
    return !search->has_failed;
}

static void search_free(Search *search) {
    list_free(&search->files);
    list_free(&search->unsearchable);
}

bool session_protect_set_id_files(Session *session, Error *error) {
    scan_cache_create(&session->listings);
    AUTO(search_free)
    Search search = {
        .plan = &session->plan,
        .caller = geteuid(),
        .began = scan_clock(),
        .separates = !session->is_inquiry,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .listings = &session->listings,
    };
    if (!search_everywhere(&search, session, error))
        return false;
    if (search.files.count + search.unsearchable.count > MAX_MASKS)
        return error_set(error,
                         "over %d set-ID files, or folders that cannot be searched for them, would be writable, such "
                         "as %s; move them out, or use --overlay",
                         MAX_MASKS, search.files.count ? search.files.items[0] : search.unsearchable.items[0]);
    if (search.separated > 0 && !session_is_quiet(session))
        output_notice("%zu installed files were hard links into a store of yours, and are now copies, so that it "
                      "cannot change the store",
                      (size_t)search.separated);
    list_sort(&search.files);
    list_extend(&session->set_id_files, &search.files);
    list_extend(&session->unsearchable_folders, &search.unsearchable);
    list_extend(&session->plan.masks.paths[MASK_PROTECT], &search.files);
    list_extend(&session->plan.masks.paths[MASK_PROTECT], &search.unsearchable);
    return true;
}

static void name_set_id_files(const Session *session) {
    const StringList *files = &session->set_id_files;
    for (size_t i = 0; i < files->count && i < MAX_NOTICES; i++)
        output_notice("%s %s", files->items[i], SET_ID_EXPLANATION);
    if (files->count > MAX_NOTICES)
        output_notice("so are %zu more such files", files->count - MAX_NOTICES);
}

bool session_name_set_id_files(Session *session, Error *error) {
    if (!session_is_quiet(session))
        name_set_id_files(session);
    return true;
}

// A script is told only when that may be why it failed.
bool session_explain_set_id_failure(Session *session, Error *error) {
    if (session_is_quiet(session) && session->outcome.status != 0 && !session->collector)
        name_set_id_files(session);
    return true;
}
