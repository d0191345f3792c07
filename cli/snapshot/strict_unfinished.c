// A rebase, merge, cherry-pick or bisect that is under way. Git's record of one can hold commands, so the session's
// never comes back. The commits that only this record knew are kept on branches.
#include "cli/git/entries.h"
#include "cli/git/refs.h"
#include "cli/snapshot/strict_parts.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_STATE_BYTES = 4096, MAX_RESCUED = 32 };

// While one of these exists, git takes the operation to be under way.
static const struct {
    const char *name, *operation;
} markers[] = {
    {"rebase-merge", "rebase"}, {"rebase-apply", "rebase"},
    {"MERGE_HEAD", "merge"},    {"CHERRY_PICK_HEAD", "cherry-pick"},
    {"REVERT_HEAD", "revert"},  {"sequencer", "cherry-pick"},
    {"BISECT_LOG", "bisect"},
};

// The files that name such commits, one to a line, and a word for the branch.
static const struct {
    const char *path, *word;
} records[] = {
    {"MERGE_HEAD", "merging"},
    {"CHERRY_PICK_HEAD", "picking"},
    {"rebase-merge/orig-head", "before-rebase"},
    {"rebase-apply/orig-head", "before-rebase"},
    {"rebase-merge/autostash", "autostash"},
    {"rebase-apply/autostash", "autostash"},
    {"MERGE_AUTOSTASH", "autostash"},
};

static void add_rescued(StrictRepository *repository, Checkout *checkout, const char *word, const char *id) {
    size_t count = json_object_size(checkout->rescued);
    if (count == MAX_RESCUED)
        return;
    AUTO_FREE char *name = git_refs_get(checkout->rescued, word) ? string_format("%s-%zu", word, count) : NULL;
    git_refs_set(checkout->rescued, name ? name : word, id);
    strict_want(repository, id);
}

static void rescue_recorded(StrictRepository *repository, Checkout *checkout, const char *path, const char *word) {
    AUTO_BUFFER Buffer text = {0};
    // In a reftable, some of them are refs.
    const char *value = git_refs_get(checkout->new_refs, path);
    if (value)
        buffer_append_text(&text, value);
    else if (!git_copy_read(repository->store, &checkout->folder.after, path, MAX_STATE_BYTES, &text, &(Error){0}))
        return;
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&text), '\n');
    size_t id_bytes = git_format_id_bytes(&repository->format);
    for (size_t i = 0; i < lines.count; i++)
        if (git_starts_with_id(lines.items[i], id_bytes) && !lines.items[i][2 * id_bytes])
            add_rescued(repository, checkout, word, lines.items[i]);
}

static bool is_marker(const char *name) {
    for (size_t i = 0; i < COUNT_OF(markers); i++)
        if (strcmp(name, markers[i].name) == 0)
            return true;
    return false;
}

static bool is_state_file(const char *name) {
    GitEntryKind kind = git_entry_classify(name, S_IFREG).kind;
    if (kind == GIT_ENTRY_ROOT_REF)
        return strcmp(name, "ORIG_HEAD") != 0 && strcmp(name, "FETCH_HEAD") != 0;
    return kind == GIT_ENTRY_STATE || kind == GIT_ENTRY_COMMANDS || is_marker(name);
}

// The session may have finished or continued an operation that the person began. Their record of it is then outdated.
static void delete_outdated_state(StrictRepository *repository, const Checkout *checkout, const Children *children,
                                  bool has_moved_on) {
    for (const Item *item = children->before.items; item < children->before.items + children->before.count; item++) {
        Versions file = children_find(children, item->name);
        if (!is_state_file(item->name) || !versions_differ(repository->store, &file))
            continue;
        AUTO_FREE char *path = path_join(checkout->path, item->name);
        if (has_moved_on || !file.after.kind)
            strict_delete(repository, path);
    }
}

bool strict_plan_unfinished(StrictRepository *repository, Checkout *checkout, Error *error) {
    AUTO(children_free) Children children = {0};
    if (!children_load(repository->store, &checkout->folder, &children, error))
        return false;
    const char *operation = NULL;
    bool has_moved_on = false;
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        Versions file = children_find(&children, markers[i].name);
        const char *ref = git_refs_get(checkout->new_refs, markers[i].name);
        bool differs = versions_differ(repository->store, &file) ||
                       git_ref_differs(ref, git_refs_get(checkout->old_refs, markers[i].name));
        has_moved_on |= differs;
        if (differs && (file.after.kind || ref) && !operation)
            operation = markers[i].operation;
    }
    delete_outdated_state(repository, checkout, &children, has_moved_on);
    checkout->operation = operation;
    checkout->rescued = json_object();
    const char *head = git_refs_get(checkout->new_refs, "HEAD");
    if ((operation || checkout->is_left) && git_ref_is_id(head))
        add_rescued(repository, checkout, operation ? operation : "worktree", head);
    for (size_t i = 0; i < COUNT_OF(records) && operation; i++)
        rescue_recorded(repository, checkout, records[i].path, records[i].word);
    return true;
}

// The first of the repository's branches that is at this commit, or NULL.
static const char *find_branch_at(json_t *refs, const char *id) {
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(refs, name, entry) {
        if (path_below(name, "refs/heads") && strcmp(json_string_value(entry), id) == 0)
            return path_below(name, "refs/heads");
    }
    return NULL;
}

// Whether a ref has this name, or lies below it.
static bool is_taken(json_t *refs, const char *wanted) {
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(refs, name, entry) {
        if (path_below(name, wanted))
            return true;
    }
    return false;
}

static char *make_branch(StrictRepository *repository, const char *word, const char *id) {
    json_t *refs = repository->checkouts[0].refs;
    AUTO_FREE char *name = string_format("refs/heads/sandvault-%s-%s", repository->request->session->id, word);
    // Another worktree has had the same word, or the session has made such a ref. No session can foresee this hash.
    if (is_taken(refs, name)) {
        const Snapshot *after = &repository->request->session->after;
        AUTO_FREE char *plain = name;
        name = string_format("%s-%.8s-%.8s", plain, id, hash_to_text(after, (char[HASH_TEXT_BYTES]){0}));
    }
    git_refs_set(refs, name, id);
    return string_copy(path_below(name, "refs/heads"));
}

void strict_rescue(StrictRepository *repository, const Checkout *checkout) {
    AUTO_LIST StringList branches = {0};
    const char *word = NULL;
    json_t *entry = NULL;
    json_object_foreach(checkout->rescued, word, entry) {
        const char *id = json_string_value(entry);
        if (strict_object_kind(repository, id) != OBJECT_COMMIT)
            continue;
        const char *known = find_branch_at(repository->checkouts[0].refs, id);
        AUTO_FREE char *branch = known ? string_copy(known) : make_branch(repository, word, id);
        list_add_unique(&branches, branch);
    }
    AUTO_FREE char *names = list_join(&branches, ", ");
    AUTO_FREE char *where = branches.count ? string_format("; its commits are on %s", names) : string_copy("");
    if (checkout->is_left) {
        strict_leave(repository, checkout->path, "a worktree that is not in the project%s", where);
    } else if (checkout->operation) {
        AUTO_FREE char *path = strict_join(repository->path, checkout->path);
        strict_note(&repository->report.unfinished, path, "a %s%s", checkout->operation, where);
    }
}
