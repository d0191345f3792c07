// Which of the session's changes to refs come back.
#include "cli/snapshot/git_refs.h"
#include "cli/snapshot/strict_parts.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// For a new repository or worktree whose own HEAD cannot come back.
#define SPARE_HEAD GIT_SYMBOLIC "refs/heads/unborn"

enum { MAX_SYMBOLIC_REFS = 256 };

// What git keeps only while a bisect, a rebase or the like is under way.
static bool is_state(const char *name) {
    if (path_below(name, "refs"))
        return path_below(name, "refs/bisect") || path_below(name, "refs/rewritten");
    return strcmp(name, "HEAD") != 0;
}

const char *strict_check_ref_name(const char *name) {
    if (strcmp(name, "HEAD") == 0 || strcmp(name, STASH_REF) == 0)
        return NULL;
    if (!git_ref_name_is_valid(name))
        return "not a valid name for a ref";
    const char *space = name + strlen("refs/");
    // A Mac takes other spellings for "replace". A name straight in refs/ would win over the branch of that name.
    size_t length = strspn(space, "abcdefghijklmnopqrstuvwxyz0123456789-_");
    if (space[length] != '/' || path_below(name, STASH_REF))
        return "not where git keeps refs";
    if (path_below(space, "replace"))
        return "it changes what git shows of another commit";
    const char *short_name = space + length + 1;
    if (short_name[0] == '-' || strcmp(short_name, "HEAD") == 0)
        return "git would take its name for something else";
    return NULL;
}

// Only git can read a reftable, and a session that changed none must not need git.
static bool must_read(const StrictRepository *repository, const Checkout *checkout, bool *must, Error *error) {
    Versions tables;
    if (!versions_find(repository->store, &checkout->folder, "reftable", &tables, error))
        return false;
    bool has_only_tables = repository->format.is_reftable && repository->agent_format.is_reftable;
    *must = !has_only_tables || versions_may_differ(&tables) || !checkout->folder.before.kind;
    return true;
}

bool strict_plan_refs(StrictRepository *repository, Checkout *checkout, Error *error) {
    ObjectStore *store = repository->store;
    bool must = false;
    if (!must_read(repository, checkout, &must, error))
        return false;
    checkout->old_refs =
        git_refs_read(store, must ? &checkout->folder.before : &(Entry){0}, &repository->format, error);
    if (!checkout->old_refs)
        return false;
    checkout->new_refs =
        git_refs_read(store, must ? &checkout->folder.after : &(Entry){0}, &repository->agent_format, error);
    if (!checkout->new_refs)
        return false;
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(checkout->new_refs, name, entry) {
        const char *value = json_string_value(entry);
        bool is_changed = git_ref_differs(value, git_refs_get(checkout->old_refs, name));
        if (is_changed && git_ref_is_id(value) && !is_state(name) && !strict_check_ref_name(name))
            strict_want(repository, value);
    }
    return true;
}

// Whether a folder above a ref has a value that satisfies `test`.
static bool has_above(const json_t *refs, const char *name, bool (*test)(const char *value)) {
    AUTO_FREE char *above = string_copy(name);
    for (char *slash = NULL; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        const char *value = git_refs_get(refs, above);
        if (value && test(value))
            return true;
    }
    return false;
}

static bool is_unreadable(const char *value) {
    return !value[0];
}

static bool is_any(const char *value) {
    return true;
}

static void leave_ref(StrictRepository *repository, const Checkout *checkout, const char *name, const char *reason) {
    AUTO_FREE char *path = path_join(checkout->path, name);
    strict_leave(repository, path, "%s", reason);
}

static void take_deletions(StrictRepository *repository, Checkout *checkout) {
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(checkout->old_refs, name, entry) {
        const char *value = git_refs_get(checkout->new_refs, name);
        if (!git_ref_differs(value, json_string_value(entry)) || strcmp(name, "ORIG_HEAD") == 0)
            continue;
        // The person's state is outdated, and the session's does not come back.
        if (is_state(name)) {
            json_object_del(checkout->refs, name);
            continue;
        }
        // A link in a folder's place hides the refs in it, and does not delete them.
        if (value || strcmp(name, "HEAD") == 0 || has_above(checkout->new_refs, name, is_unreadable))
            continue;
        if (path_below(name, "refs/replace"))
            leave_ref(repository, checkout, name, "its deletion");
        else
            json_object_del(checkout->refs, name);
    }
}

// One choice among a checkout's refs.
typedef struct {
    StrictRepository *repository;
    Checkout *checkout;
    json_t *folders; // each that holds one of its refs
    size_t symbolic_count;
} Chooser;

static void add_folders_of(json_t *folders, const char *name) {
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        json_object_setn_new_nocheck(folders, name, (size_t)(slash - name), json_true());
}

// HEAD names a branch, which may be unborn. Any other names a plain ref beside it, as origin/HEAD does.
static const char *check_symbolic(Chooser *chooser, const char *name, const char *target) {
    if (strict_check_ref_name(target) || ++chooser->symbolic_count > MAX_SYMBOLIC_REFS)
        return "it names a ref that is not allowed";
    if (strcmp(name, "HEAD") == 0) {
        const Checkout *own = chooser->repository->checkouts;
        if (git_refs_get(own->new_refs, target) && !git_refs_get(own->refs, target))
            return "its branch does not come back";
        return text_starts_with(target, "refs/heads/") ? NULL : "it names no branch";
    }
    size_t space = strlen("refs/") + strcspn(name + strlen("refs/"), "/") + 1;
    bool is_sound = git_ref_is_id(git_refs_get(chooser->checkout->refs, target)) &&
                    git_ref_is_id(git_refs_get(chooser->checkout->new_refs, target));
    return is_sound && strncmp(name, target, space) == 0 ? NULL : "it names no ref of its own kind";
}

// Why the ref cannot get this value, or NULL if it can.
static const char *check_ref(Chooser *chooser, const char *name, const char *value) {
    bool is_head = strcmp(name, "HEAD") == 0;
    if (!value[0])
        return "not a ref that git wrote";
    const char *reason = strict_check_ref_name(name);
    if (reason)
        return reason;
    if (!is_head && chooser->checkout != chooser->repository->checkouts)
        return "a ref of one worktree alone";
    if (json_object_get(chooser->folders, name) || has_above(chooser->checkout->refs, name, is_any))
        return "another ref's name is in its way";
    if (git_ref_target(value))
        return check_symbolic(chooser, name, git_ref_target(value));
    ObjectKind kind = strict_object_kind(chooser->repository, value);
    if (kind == OBJECT_MISSING)
        return "it names an object that is missing";
    bool needs_commit = is_head || path_below(name, "refs/heads");
    return needs_commit && kind != OBJECT_COMMIT ? "it names no commit" : NULL;
}

static void take_values(Chooser *chooser, bool takes_symbolic) {
    Checkout *checkout = chooser->checkout;
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(checkout->new_refs, name, entry) {
        const char *value = json_string_value(entry);
        if (!git_ref_differs(value, git_refs_get(checkout->old_refs, name)) || is_state(name))
            continue;
        if (takes_symbolic != (git_ref_target(value) != NULL) || strcmp(name, STASH_REF) == 0)
            continue;
        // The person has been told of an object that git refused.
        if (git_ref_is_id(value) && strict_object_kind(chooser->repository, value) == OBJECT_REFUSED)
            continue;
        const char *reason = check_ref(chooser, name, value);
        if (reason) {
            leave_ref(chooser->repository, checkout, name, reason);
            continue;
        }
        git_refs_set(checkout->refs, name, value);
        add_folders_of(chooser->folders, name);
    }
}

void strict_choose_refs(StrictRepository *repository, Checkout *checkout) {
    checkout->refs = json_copy(checkout->old_refs);
    take_deletions(repository, checkout);
    AUTO_JSON *folders = json_object();
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(checkout->refs, name, entry) {
        add_folders_of(folders, name);
    }
    Chooser chooser = {.repository = repository, .checkout = checkout, .folders = folders};
    // Symbolic refs come last, since they are judged by what they name.
    take_values(&chooser, false);
    take_values(&chooser, true);
    if (!checkout->folder.before.kind && !git_refs_get(checkout->refs, "HEAD"))
        git_refs_set(checkout->refs, "HEAD", SPARE_HEAD);
}
