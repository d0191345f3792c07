// The objects that come back, fetched much as from a server. None of the session's files is kept. In the quarantine,
// git packs what the wanted objects lead to and the project lacks. In the clean repository it then works out each
// object's name from its contents, checks it as `git fsck` does, and makes sure that nothing is missing.
//
// The cost follows the change: both borrow the project's objects, and stop at the commits that its refs name.
#include <sys/stat.h>

#include "cli/snapshot/git_refs.h"
#include "cli/snapshot/strict_parts.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define PACK_FILE "sandvault.pack"
// `git fsck` only warns of this, and many a history has it.
#define STRICT "--strict=zeroPaddedFilemode=ignore"
// A new repository is often a clone, with the faulty names and dates that old versions of git let through.
#define STRICT_FOR_CLONES                                                                                              \
    STRICT ",badDate=ignore,badEmail=ignore,badName=ignore,badTimezone=ignore,missingEmail=ignore,"                    \
           "missingNameBeforeEmail=ignore,missingSpaceBeforeDate=ignore,missingSpaceBeforeEmail=ignore,"               \
           "zeroPaddedDate=ignore"

enum { PACK_HEADER_BYTES = 12, MAX_ATTEMPTS = 48 };

typedef struct {
    StrictRepository *repository;
    StringList present; // the objects that the project's refs name
    Shallow shallow;
    char *pack;         // the last attempt's, without its suffix; NULL if the project lacked nothing
    bool lacks_objects; // as a partial clone may
    size_t attempts;
    Error refusal; // the first
} Fetch;

static void fetch_free(Fetch *fetch) {
    list_free(&fetch->present);
    buffer_free(&fetch->shallow.text);
    memory_release(&fetch->pack);
}

void strict_want(StrictRepository *repository, const char *id) {
    json_object_set_new_nocheck(repository->objects, id, json_integer(OBJECT_MISSING));
}

ObjectKind strict_object_kind(const StrictRepository *repository, const char *id) {
    return (ObjectKind)json_integer_at(repository->objects, id);
}

static bool open_borrowing(const StrictRepository *repository, GitScratch *scratch, Error *error) {
    if (!git_scratch_make(&repository->format, scratch, error))
        return false;
    if (!repository->folder.now.kind)
        return true;
    AUTO_FREE char *objects = string_format("%s/%s/objects", repository->request->project, repository->path);
    return git_scratch_borrow(scratch, objects, error);
}

bool strict_open_clean(StrictRepository *repository, Error *error) {
    return repository->clean.path || open_borrowing(repository, &repository->clean, error);
}

bool strict_open_quarantine(StrictRepository *repository, Error *error) {
    const Versions *folder = &repository->folder;
    if (repository->quarantine.path)
        return true;
    if (!open_borrowing(repository, &repository->quarantine, error))
        return false;
    // The person may have pruned objects on which the session's commits build. Theirs go first, and keep their names.
    if (!git_copy_in_objects(repository->store, &folder->before, &folder->now, &repository->quarantine, error))
        return false;
    return git_copy_in_objects(repository->store, &folder->after, &folder->now, &repository->quarantine, error);
}

static ObjectKind kind_named(const char *word) {
    static const char *const words[] = {
        [OBJECT_COMMIT] = "commit", [OBJECT_TREE] = "tree", [OBJECT_BLOB] = "blob", [OBJECT_TAG] = "tag"};
    for (ObjectKind kind = OBJECT_COMMIT; kind < COUNT_OF(words); kind++)
        if (strcmp(word, words[kind]) == 0)
            return kind;
    return OBJECT_MISSING;
}

bool strict_look_up(const GitScratch *scratch, json_t *objects, Error *error) {
    if (json_object_size(objects) == 0)
        return true;
    AUTO_BUFFER Buffer input = {0};
    const char *id = NULL;
    json_t *kind = NULL;
    json_object_foreach(objects, id, kind) {
        text_append(&input, "%s\n", id);
    }
    AUTO_LIST StringList answers = {0};
    const char *const *check = GIT_WORDS("cat-file", "--buffer", "--batch-check=%(objecttype)");
    if (!git_scratch_list(scratch, check, &input, &answers, error))
        return false;
    if (answers.count != json_object_size(objects))
        return error_set(error, "git cat-file did not answer for each object");
    size_t next = 0;
    json_object_foreach(objects, id, kind) {
        json_object_set_new_nocheck(objects, id, json_integer(kind_named(answers.items[next++])));
    }
    return true;
}

static void list_found(json_t *objects, StringList *ids) {
    const char *id = NULL;
    json_t *kind = NULL;
    json_object_foreach(objects, id, kind) {
        if (json_integer_value(kind) >= OBJECT_COMMIT)
            list_add(ids, id);
    }
}

// What the project's refs lead to is taken to be there, as `git fetch` takes it.
static bool find_present(Fetch *fetch, Error *error) {
    StrictRepository *repository = fetch->repository;
    AUTO_JSON *refs = git_refs_read(repository->store, &repository->folder.now, &repository->format, &(Error){0});
    AUTO_JSON *objects = json_object();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(refs, name, value) {
        if (git_ref_is_id(json_string_value(value)))
            json_object_set_new_nocheck(objects, json_string_value(value), json_null());
    }
    if (!strict_open_clean(repository, error))
        return false;
    if (!strict_look_up(&repository->clean, objects, error))
        return false;
    list_found(objects, &fetch->present);
    return true;
}

// History that the session deepened lies behind commits that the project has, so all of it is then gone through.
static void list_revisions(const Fetch *fetch, const StringList *wanted, Buffer *revisions) {
    for (size_t i = 0; i < wanted->count; i++)
        text_append(revisions, "%s\n", wanted->items[i]);
    for (size_t i = 0; i < fetch->present.count; i++)
        text_append(revisions, "%s%s\n", fetch->shallow.deepens ? "" : "^", fetch->present.items[i]);
}

// With one thread, git makes the same pack each time.
static bool make_pack(Fetch *fetch, const StringList *wanted, Error *error) {
    StrictRepository *repository = fetch->repository;
    if (!strict_cut_history(repository, &repository->quarantine, &fetch->shallow, error))
        return false;
    AUTO_BUFFER Buffer revisions = {0};
    list_revisions(fetch, wanted, &revisions);
    const char *missing = repository->format.is_partial ? "--missing=allow-any" : "--missing=error";
    GitCommand pack = {.words = GIT_WORDS("pack-objects", "--revs", "--local", "--stdout", "--quiet", "--threads=1",
                                          "--delta-base-offset", missing),
                       .input = &revisions,
                       .output_file = PACK_FILE};
    return git_scratch_run(&repository->quarantine, &pack, error);
}

static bool index_pack(Fetch *fetch, Error *error) {
    StrictRepository *repository = fetch->repository;
    size_t id_bytes = git_format_id_bytes(&repository->format);
    AUTO_FREE char *path = path_join(repository->quarantine.path, PACK_FILE);
    struct stat status;
    if (stat(path, &status) != 0)
        return error_errno(error, "cannot read %s", path);
    if ((size_t)status.st_size == PACK_HEADER_BYTES + id_bytes)
        return true;
    const char *check = repository->folder.before.kind ? STRICT : STRICT_FOR_CLONES;
    // --strict also wants all that an object names, which a partial clone lacks.
    if (repository->format.is_partial)
        check = "--fsck-objects";
    // For now the quarantine is believed on where history ends.
    const Buffer *ends = &fetch->shallow.text;
    if (!git_scratch_write(&repository->clean, "shallow", buffer_text(ends), ends->length, error))
        return false;
    AUTO_BUFFER Buffer output = {0};
    GitCommand index = {.words = GIT_WORDS("index-pack", "--stdin", check), .input_file = path, .output = &output};
    if (!git_scratch_run(&repository->clean, &index, error))
        return false;
    const char *tab = strchr(buffer_text(&output), '\t');
    if (!tab || !git_starts_with_id(tab + 1, id_bytes))
        return error_set(error, "git index-pack did not name the pack");
    fetch->pack = string_format("objects/pack/pack-%.*s", (int)(2 * id_bytes), tab + 1);
    return true;
}

static bool check_nothing_is_missing(Fetch *fetch, const StringList *wanted, Error *error) {
    StrictRepository *repository = fetch->repository;
    if (!strict_cut_history(repository, &repository->clean, &fetch->shallow, error))
        return false;
    AUTO_BUFFER Buffer revisions = {0};
    list_revisions(fetch, wanted, &revisions);
    const char *missing = repository->format.is_partial ? "--missing=print" : "--missing=error";
    AUTO_BUFFER Buffer lacking = {0};
    GitCommand walk = {.words = GIT_WORDS("rev-list", "--objects", "--quiet", missing, "--stdin"),
                       .input = &revisions,
                       .output = &lacking};
    if (!git_scratch_run(&repository->clean, &walk, error))
        return false;
    fetch->lacks_objects = lacking.length > 0;
    return true;
}

// Leaves the clean repository with these objects, and with nothing from an earlier attempt.
static bool attempt(Fetch *fetch, const StringList *wanted, Error *error) {
    if (fetch->attempts++ > 0)
        git_scratch_free(&fetch->repository->clean);
    memory_release(&fetch->pack);
    if (!strict_open_clean(fetch->repository, error))
        return false;
    if (!make_pack(fetch, wanted, error))
        return false;
    if (!index_pack(fetch, error))
        return false;
    return check_nothing_is_missing(fetch, wanted, error);
}

// Git has refused these together. One bad object must not hold up every branch, so each half is tried alone.
static void sort_out(Fetch *fetch, const StringList *suspects, StringList *sound) {
    if (suspects->count < 2)
        return;
    size_t half = suspects->count / 2;
    const StringList halves[] = {{suspects->items, half}, {suspects->items + half, suspects->count - half}};
    for (size_t i = 0; i < COUNT_OF(halves) && fetch->attempts < MAX_ATTEMPTS; i++) {
        if (attempt(fetch, &halves[i], &(Error){0}))
            list_extend(sound, &halves[i]);
        else
            sort_out(fetch, &halves[i], sound);
    }
}

// The quarantine may have lied about what they are, so only the clean repository is believed.
static bool record_kinds(StrictRepository *repository, const StringList *wanted, const StringList *sound,
                         Error *error) {
    for (size_t i = 0; i < wanted->count; i++)
        json_object_set_new_nocheck(repository->objects, wanted->items[i], json_integer(OBJECT_REFUSED));
    AUTO_JSON *kinds = json_object();
    for (size_t i = 0; i < sound->count; i++)
        json_object_set_new_nocheck(kinds, sound->items[i], json_null());
    if (!strict_look_up(&repository->clean, kinds, error))
        return false;
    json_object_update(repository->objects, kinds);
    return true;
}

static bool put_pack(const Fetch *fetch, Error *error) {
    static const char *const suffixes[] = {"pack", "idx"};
    StrictRepository *repository = fetch->repository;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *path = string_format("%s.%s", fetch->pack, suffixes[i]);
        if (!strict_put_file(repository, path, &repository->clean, path, error))
            return false;
    }
    // This mark tells git that the remote has promised what the pack lacks.
    AUTO_FREE char *mark = string_format("%s.promisor", fetch->pack);
    return !fetch->lacks_objects || strict_put_text(repository, mark, "", error);
}

static bool put_results(const Fetch *fetch, Error *error) {
    if (fetch->pack && !put_pack(fetch, error))
        return false;
    if (!fetch->shallow.has_changed)
        return true;
    if (fetch->shallow.text.length)
        return strict_put_text(fetch->repository, "shallow", fetch->shallow.text.data, error);
    strict_delete(fetch->repository, "shallow");
    return true;
}

static bool fetch_what_is_sound(Fetch *fetch, const StringList *wanted, StringList *sound, Error *error) {
    if (attempt(fetch, wanted, &fetch->refusal)) {
        list_extend(sound, wanted);
        return true;
    }
    sort_out(fetch, wanted, sound);
    if (!attempt(fetch, sound, error))
        return false;
    StrictRepository *repository = fetch->repository;
    StrictNotes *notes = repository->request->force ? &repository->report.left : &repository->report.pending;
    AUTO_FREE char *path = strict_join(repository->path, "objects");
    if (sound->count < wanted->count)
        strict_note(notes, path, "some, with the refs that need them; %s", fetch->refusal.message);
    return true;
}

bool strict_fetch(StrictRepository *repository, Error *error) {
    Versions shallow;
    if (!versions_find(repository->store, &repository->folder, "shallow", &shallow, error))
        return false;
    if (json_object_size(repository->objects) == 0 && !versions_may_differ(&shallow))
        return true;
    if (!strict_open_quarantine(repository, error))
        return false;
    if (!strict_look_up(&repository->quarantine, repository->objects, error))
        return false;
    AUTO_LIST StringList wanted = {0};
    list_found(repository->objects, &wanted);
    AUTO(fetch_free) Fetch fetch = {.repository = repository};
    if (!find_present(&fetch, error))
        return false;
    AUTO_LIST StringList sound = {0};
    if (!fetch_what_is_sound(&fetch, &wanted, &sound, error))
        return false;
    if (!record_kinds(repository, &wanted, &sound, error))
        return false;
    return put_results(&fetch, error);
}
