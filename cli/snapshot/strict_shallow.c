// Where a shallow clone's history ends. The file `shallow` hides the parents of each commit that it lists, so a session
// could hide the person's history with it. Its lines are taken only for commits whose parents are really missing.
#include "cli/git/refs.h"
#include "cli/snapshot/strict_parts.h"
#include "lib/base/text.h"

// Adds each listed ID to `commits` as a key.
static bool read_list(const StrictRepository *repository, const Entry *folder, json_t *commits, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!git_copy_read(repository->store, folder, "shallow", GIT_REFS_MAX_BYTES, &text, error))
        return false;
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&text), '\n');
    size_t id_bytes = git_format_id_bytes(&repository->format);
    for (size_t i = 0; i < lines.count; i++)
        if (git_starts_with_id(lines.items[i], id_bytes) && !lines.items[i][2 * id_bytes])
            json_object_set_new_nocheck(commits, lines.items[i], json_null());
    return true;
}

// Adds to `disputed` each commit that `first` has and `second` lacks.
static void add_difference(json_t *first, const json_t *second, json_t *disputed) {
    const char *id = NULL;
    json_t *entry = NULL;
    json_object_foreach(first, id, entry) {
        if (!json_object_get(second, id))
            json_object_set_new_nocheck(disputed, id, json_null());
    }
}

// Each line that this adds is a commit and its parents.
static bool list_parents(const GitScratch *scratch, json_t *commits, StringList *lines, Error *error) {
    if (!strict_look_up(scratch, commits, error))
        return false;
    AUTO_BUFFER Buffer input = {0};
    const char *id = NULL;
    json_t *kind = NULL;
    json_object_foreach(commits, id, kind) {
        if (json_integer_value(kind) == OBJECT_COMMIT)
            text_append(&input, "%s\n", id);
    }
    if (input.length == 0)
        return true;
    return git_scratch_list(scratch, GIT_WORDS("rev-list", "--no-walk", "--parents", "--stdin"), &input, lines, error);
}

// Adds each disputed commit that lacks a parent to `ends`, and takes each of the others out of it.
static bool settle(const GitScratch *scratch, json_t *disputed, json_t *ends, Error *error) {
    AUTO_LIST StringList lines = {0};
    if (!list_parents(scratch, disputed, &lines, error))
        return false;
    AUTO_JSON *parents = json_object();
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_LIST StringList ids = {0};
        list_split(&ids, lines.items[i], ' ');
        for (size_t j = 1; j < ids.count; j++)
            json_object_set_new_nocheck(parents, ids.items[j], json_null());
    }
    if (!strict_look_up(scratch, parents, error))
        return false;
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_LIST StringList ids = {0};
        list_split(&ids, lines.items[i], ' ');
        json_object_del(ends, ids.items[0]);
        for (size_t j = 1; j < ids.count; j++)
            if (json_integer_at(parents, ids.items[j]) != OBJECT_COMMIT)
                json_object_set_new_nocheck(ends, ids.items[0], json_null());
    }
    return true;
}

static void format_list(json_t *commits, Buffer *text) {
    AUTO_LIST StringList ids = {0};
    const char *id = NULL;
    json_t *entry = NULL;
    json_object_foreach(commits, id, entry) {
        list_add(&ids, id);
    }
    list_sort(&ids);
    for (size_t i = 0; i < ids.count; i++)
        text_append(text, "%s\n", ids.items[i]);
}

bool strict_cut_history(const StrictRepository *repository, const GitScratch *scratch, Shallow *shallow, Error *error) {
    AUTO_JSON *old = json_object();
    if (!read_list(repository, &repository->folder.before, old, error))
        return false;
    AUTO_JSON *claimed = json_object();
    if (!read_list(repository, &repository->folder.after, claimed, error))
        return false;
    AUTO_JSON *disputed = json_object();
    add_difference(old, claimed, disputed);
    add_difference(claimed, old, disputed);
    // Git must see the true parents, which an earlier list would hide.
    if (!git_scratch_write(scratch, "shallow", "", 0, error))
        return false;
    AUTO_JSON *ends = json_copy(old);
    if (!settle(scratch, disputed, ends, error))
        return false;
    AUTO_JSON *opened = json_object();
    add_difference(old, ends, opened);
    shallow->deepens = json_object_size(opened) > 0;
    shallow->has_changed = !json_equal(old, ends);
    buffer_free(&shallow->text);
    format_list(ends, &shallow->text);
    return git_scratch_write(scratch, "shallow", buffer_text(&shallow->text), shallow->text.length, error);
}
