// Collecting every host's log. A host's key is believed the first time, and its chain is held to the last head seen.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/audit/report.h"
#include "cli/commands/fleet.h"
#include "cli/fleet/call.h"
#include "cli/fleet/fanout.h"
#include "cli/fs/caller.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"

#define EXPORT                                                                                                         \
    CALL_SANDVAULT("case \" $(id -Gn) \" in *\" " AUDITORS_GROUP " \"*) R=;; esac; "                                   \
                   "exec $R $S audit export")
#define LOG_MAX_BYTES (16ULL << 30)

enum { MEMORY_VERSION = 1 };

typedef struct {
    char *folder;
    StringList forgotten;
} Collection;

static void collection_free(Collection *collection) {
    memory_release(&collection->folder);
    list_free(&collection->forgotten);
}

static void trust_free(AuditTrust *trust) {
    list_free(&trust->keys);
}

// Leaves `trust` empty for a host that was never seen.
static bool recall(const char *path, AuditTrust *trust, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, path, AUDIT_LONGEST_HEAD, &text, error))
        return error->code == ENOENT;
    AUTO_JSON *memory = json_loads(buffer_text(&text), 0, NULL);
    list_add(&trust->keys, json_text_at(memory, "key"));
    return (json_integer_at(memory, "version") == MEMORY_VERSION &&
            audit_point_parse(json_text_at(memory, "head"), &trust->remembered, error)) ||
           error_set(error, "%s is damaged, or from a newer sandvault; --forget starts afresh", path);
}

static bool remember(const char *path, const json_t *verdict, Error *error) {
    AUTO_JSON *memory = json_pack("{si ss ss}", "version", MEMORY_VERSION, "key", json_text_at(verdict, "key"), "head",
                                  json_text_at(verdict, "head"));
    AUTO_FREE char *text = json_dumps(memory, JSON_INDENT(1));
    return file_replace(AT_FDCWD, path, text, strlen(text), 0600, error);
}

static bool believe_key(int bundle, AuditTrust *trust, Error *error) {
    char line[AUDIT_LONGEST_HEAD + 1] = "";
    AuditHead head;
    if (pread(bundle, line, sizeof line - 1, 0) < 0 || !audit_head_parse(line, strcspn(line, "\n"), &head, error))
        return error_set(error, "its answer is not an audit bundle");
    list_add(&trust->keys, head.key);
    return true;
}

static bool download(const Member *member, const char *path, AuditTrust *trust, Error *error) {
    AUTO_CLOSE int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0)
        return error_errno(error, "cannot write %s", path);
    if (call_host(&member->destination, &(Call){EXPORT, .file = file, .limit = LOG_MAX_BYTES}, error) &&
        (trust->keys.count || believe_key(file, trust, error)))
        return true;
    unlink(path);
    return false;
}

static bool collect(const Member *member, json_t *row, const void *context, Error *error) {
    const Collection *collection = context;
    const char *host = member->destination.label;
    AUTO_FREE char *memory = string_format("%s/%s.head", collection->folder, host);
    // The last good bundle is evidence of what a rewritten log once held, so a bad one does not replace it.
    AUTO_FREE char *good = string_format("%s/%s.jsonl", collection->folder, host);
    AUTO_FREE char *suspect = string_format("%s/%s.suspect", collection->folder, host);
    AUTO(trust_free) AuditTrust trust = {0};
    if (!list_contains(&collection->forgotten, host) && !recall(memory, &trust, error))
        return false;
    bool is_new = !trust.keys.count;
    AUTO_JSON *verdict =
        download(member, suspect, &trust, error) ? evidence_verify(&(Evidence){suspect, trust}, error) : NULL;
    if (!verdict)
        return false;
    bool intact = json_is_true_at(verdict, "ok");
    const char *const kept[] = {"records", "head", "problems", "notes"};
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        json_object_set(row, kept[i], json_object_get(verdict, kept[i]));
    json_object_set_new(row, "first_seen", json_boolean(is_new));
    json_object_set_new(row, "key", json_from_text(trust.keys.items[0]));
    json_object_set_new(row, "bundle", json_from_text(intact ? good : suspect));
    if (!intact)
        return error_set(error, "its log is broken: %s",
                         json_text_at(json_array_get(json_object_get(verdict, "problems"), 0), "text"));
    return (rename(suspect, good) == 0 || error_errno(error, "cannot write %s", good)) &&
           remember(memory, verdict, error);
}

static bool write_report(const Arguments *arguments, const Collection *collection, const json_t *rows, Error *error) {
    AUTO_FILTER Filter filter = {0};
    AUTO_FREE Evidence *evidence = memory_allocate(json_array_size(rows), sizeof *evidence);
    AUTO_LIST StringList paths = {0};
    bool ready = filter_from_arguments(arguments, &filter, error);
    for (size_t i = 0; ready && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (!json_object_get(row, "bundle")) {
            output_notice("the report lacks %s", json_text_at(row, "host"));
            continue;
        }
        Evidence *one = &evidence[paths.count];
        bool intact = json_is_true_at(row, "ok");
        AUTO_FREE char *memory = string_format("%s/%s.head", collection->folder, json_text_at(row, "host"));
        list_adopt(&paths, string_format("%s/%s.%s", collection->folder, json_text_at(row, "host"),
                                         intact ? "jsonl" : "suspect"));
        one->bundle = paths.items[paths.count - 1];
        ready = recall(memory, &one->trust, error);
        list_add_unique(&one->trust.keys, json_text_at(row, "key"));
    }
    const char *path = arguments_value(arguments, "output");
    AUTO_JSON *verdicts = ready && paths.count ? report_write(evidence, paths.count, &filter, path, error) : NULL;
    for (size_t i = 0; i < paths.count; i++)
        trust_free(&evidence[i].trust);
    return verdicts || (ready && !paths.count);
}

static int audit(const Arguments *arguments, Error *error) {
    AUTO(collection_free) Collection collection = {string_format("%s/fleet", caller_state_folder())};
    AUTO_FILTER Filter checked = {0};
    arguments_values(arguments, "forget", &collection.forgotten);
    AUTO_CLOSE int lock = filter_from_arguments(arguments, &checked, error) ? caller_open_state("fleet", error) : -1;
    if (lock < 0 ||
        (flock(lock, LOCK_EX | LOCK_NB) != 0 && !error_set(error, "another fleet audit of yours is running")))
        return COMMAND_FAILED;
    AUTO_JSON *rows = fanout_run(arguments, &(Fanout){collect, &collection, 1800000}, error);
    if (!rows)
        return COMMAND_FAILED;
    int status = fanout_report(arguments, rows, (const char *[]){"host", "ok", "records", "first_seen", "error", NULL});
    return !arguments_has(arguments, "output") || write_report(arguments, &collection, rows, error) ? status
                                                                                                    : COMMAND_FAILED;
}

static const Option options[] = {
    {"output", 'o', "FILE", "write one HTML report of all the hosts"},
    {"forget", 0, "HOST", "believe this host's key and log afresh, after it was reinstalled"},
    {0},
};

const Command fleet_audit = {
    .name = "audit",
    .usage = "-i INVENTORY [-o FILE] [OPTIONS]",
    .summary = "collect and verify each host's audit log, and write one report",
    .details = "It needs root, sudo or the group " AUDITORS_GROUP " there. Each host's key and newest record are\n"
               "remembered, so a history that was rewritten or cut since the last time fails.",
    .examples = "sandvault fleet audit -i hosts.ini\nsandvault fleet audit -i hosts.ini -o fleet.html --since 30d",
    .options = {fanout_options, options, filter_options},
    .is_local = true,
    .run = audit,
};
