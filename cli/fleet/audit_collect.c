#include "cli/fleet/audit_collect.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/audit/report.h"
#include "cli/fleet/call.h"
#include "cli/fs/caller.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/lock.h"

// As root, unless the user who logs in is an auditor.
#define EXPORT_SCRIPT                                                                                                  \
    CALL_SANDVAULT("case \" $(id -Gn) \" in *\" " AUDITORS_GROUP " \"*) R=;; esac; "                                   \
                   "exec $R $S audit export")
#define BUNDLE_MAX_BYTES (16ULL << 30)

enum { HEAD_FILE_VERSION = 1 };

static void trust_free(AuditTrust *trust) {
    list_free(&trust->keys);
}

static char *host_file(const AuditCollection *collection, const char *host, const char *extension) {
    return string_format("%s/%s.%s", collection->folder, host, extension);
}

bool audit_collection_open(AuditCollection *collection, Error *error) {
    collection->folder = string_format("%s/fleet", caller_state_folder());
    if (!caller_make_folders(collection->folder, error))
        return false;
    collection->lock = lock_open(AT_FDCWD, collection->folder, O_RDONLY | O_DIRECTORY, LOCK_EX | LOCK_NB, error);
    if (collection->lock < 0 && error->code == EWOULDBLOCK)
        return error_set(error, "another fleet audit of yours is running");
    return collection->lock >= 0;
}

static bool parse_head_file(const char *text, AuditTrust *trust, Error *error) {
    AUTO_JSON *stored = json_loads(text, 0, NULL);
    if (json_integer_at(stored, "version") != HEAD_FILE_VERSION)
        return false;
    list_add(&trust->keys, json_text_at(stored, "key"));
    return audit_point_parse(json_text_at(stored, "head"), &trust->remembered, error);
}

// Leaves `trust` empty for a host that was never seen.
static bool read_head_file(const AuditCollection *collection, const char *host, AuditTrust *trust, Error *error) {
    AUTO_FREE char *path = host_file(collection, host, "head");
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, path, AUDIT_LONGEST_HEAD, &text, error))
        return error->code == ENOENT;
    if (!parse_head_file(buffer_text(&text), trust, error))
        return error_set(error, "%s is damaged, or from a newer sandvault; --forget starts afresh", path);
    return true;
}

static bool write_head_file(const AuditCollection *collection, const char *host, const json_t *verdict, Error *error) {
    AUTO_JSON *stored = json_pack("{si ss ss}", "version", HEAD_FILE_VERSION, "key", json_text_at(verdict, "key"),
                                  "head", json_text_at(verdict, "head"));
    AUTO_FREE char *text = json_dumps(stored, JSON_INDENT(1));
    AUTO_FREE char *path = host_file(collection, host, "head");
    return file_replace(AT_FDCWD, path, text, strlen(text), 0600, error);
}

// The key is in the bundle's first line.
static bool trust_on_first_use(int bundle, AuditTrust *trust, Error *error) {
    char line[AUDIT_LONGEST_HEAD + 1] = "";
    if (pread(bundle, line, sizeof line - 1, 0) < 0)
        return error_errno(error, "cannot read its answer back");
    AuditHead head;
    if (!audit_head_parse(line, strcspn(line, "\n"), &head, error))
        return error_set(error, "its answer is not an audit bundle");
    list_add(&trust->keys, head.key);
    return true;
}

static bool download_into(const Host *host, int file, AuditTrust *trust, Error *error) {
    Call call = {.script = EXPORT_SCRIPT, .file = file, .limit = BUNDLE_MAX_BYTES};
    if (!call_host(&host->destination, &call, error))
        return false;
    if (trust->keys.count > 0)
        return true;
    return trust_on_first_use(file, trust, error);
}

static bool download(const Host *host, const char *path, AuditTrust *trust, Error *error) {
    AUTO_CLOSE int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0)
        return error_errno(error, "cannot write %s", path);
    if (!download_into(host, file, trust, error)) {
        unlink(path);
        return false;
    }
    return true;
}

bool audit_collect_host(const Host *host, json_t *row, const void *context, Error *error) {
    const AuditCollection *collection = context;
    const char *name = host->destination.label;
    AUTO(trust_free) AuditTrust trust = {0};
    bool is_forgotten = list_contains(&collection->forgotten, name);
    if (!is_forgotten && !read_head_file(collection, name, &trust, error))
        return false;
    bool is_new = trust.keys.count == 0;

    // The last good bundle is evidence of what a rewritten log once held, so a new one replaces it only once it has
    // verified. One that fails is kept too, under this name.
    AUTO_FREE char *suspect = host_file(collection, name, "suspect");
    if (!download(host, suspect, &trust, error))
        return false;
    AUTO_JSON *verdict = evidence_verify(&(Evidence){.bundle = suspect, .trust = trust}, error);
    if (!verdict)
        return false;

    AUTO_FREE char *good = host_file(collection, name, "jsonl");
    bool is_intact = json_is_true_at(verdict, "ok");
    static const char *const copied[] = {"records", "head", "problems", "notes"};
    for (size_t i = 0; i < COUNT_OF(copied); i++)
        json_object_set(row, copied[i], json_object_get(verdict, copied[i]));
    json_object_set_new(row, "first_seen", json_boolean(is_new));
    json_object_set_new(row, "key", json_from_text(trust.keys.items[0]));
    json_object_set_new(row, "bundle", json_from_text(is_intact ? good : suspect));
    if (!is_intact) {
        const json_t *problem = json_array_get(json_object_get(verdict, "problems"), 0);
        return error_set(error, "its log is broken: %s", json_text_at(problem, "text"));
    }
    if (rename(suspect, good) != 0)
        return error_errno(error, "cannot write %s", good);
    return write_head_file(collection, name, verdict, error);
}

typedef struct {
    Evidence *items;
    StringList paths; // of each one's bundle, so its count is theirs
} EvidenceList;

static void evidence_list_free(EvidenceList *list) {
    for (size_t i = 0; i < list->paths.count; i++)
        trust_free(&list->items[i].trust);
    memory_release(&list->items);
    list_free(&list->paths);
}

static bool add_evidence(const AuditCollection *collection, const json_t *row, EvidenceList *list, Error *error) {
    const char *host = json_text_at(row, "host");
    size_t index = list->paths.count;
    list_adopt(&list->paths, host_file(collection, host, json_is_true_at(row, "ok") ? "jsonl" : "suspect"));
    Evidence *evidence = &list->items[index];
    evidence->bundle = list->paths.items[index];
    if (!read_head_file(collection, host, &evidence->trust, error))
        return false;
    // A host whose first bundle was broken has no head file.
    list_add_unique(&evidence->trust.keys, json_text_at(row, "key"));
    return true;
}

bool audit_collection_report(const AuditCollection *collection, const json_t *rows, const Filter *filter,
                             const char *path, Error *error) {
    AUTO(evidence_list_free) EvidenceList list = {0};
    list.items = memory_allocate(json_array_size(rows), sizeof *list.items);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (!json_object_get(row, "bundle"))
            output_notice("the report lacks %s", json_text_at(row, "host"));
        else if (!add_evidence(collection, row, &list, error))
            return false;
    }
    if (list.paths.count == 0)
        return true;
    AUTO_JSON *verdicts = report_write(list.items, list.paths.count, filter, path, error);
    return verdicts != NULL;
}

void audit_collection_free(AuditCollection *collection) {
    memory_release(&collection->folder);
    descriptor_close(&collection->lock);
    list_free(&collection->forgotten);
}
