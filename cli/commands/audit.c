// `sandvault audit`: log, verify, export, report and key.
#include <string.h>
#include <unistd.h>

#include "cli/audit/output_file.h"
#include "cli/audit/render.h"
#include "cli/audit/report.h"
#include "cli/ui/output.h"
#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/units.h"
#include "lib/proto/recorder_protocol.h"

enum { MAX_LAST_LINES = 100000, LINES_BEFORE_FOLLOWING = 10 };

typedef struct {
    const Filter *filter;
    char *(*render)(const json_t *record);
    char **last;       // a ring of the latest lines, until they are printed; NULL to print each line at once
    uint64_t capacity; // of the ring
    uint64_t count;    // of the records that matched
} Listing;

static void print_last(Listing *listing) {
    if (!listing->last)
        return;
    uint64_t kept = listing->count < listing->capacity ? listing->count : listing->capacity;
    for (uint64_t i = listing->count - kept; i < listing->count; i++) {
        AUTO_FREE char *text = listing->last[i % listing->capacity];
        fputs(text, stdout);
    }
    memory_release(&listing->last);
}

static bool list_record(const char *line, size_t size, void *context) {
    Listing *listing = context;
    if (!line) {
        print_last(listing);
        return fflush(stdout) == 0;
    }
    AUTO_JSON *record = filter_take(listing->filter, line, size);
    if (!record)
        return true;
    AUTO_FREE char *text = listing->render(record);
    if (!listing->last) {
        fputs(text, stdout);
    } else if (listing->capacity) {
        memory_release(&listing->last[listing->count % listing->capacity]);
        listing->last[listing->count % listing->capacity] = TAKE(text);
    }
    listing->count++;
    return !ferror(stdout);
}

// Sets up the filter and the listing from the options of `audit log`.
static bool parse_log_options(const Arguments *arguments, Filter *filter, Listing *listing, Error *error) {
    if (!filter_from_arguments(arguments, filter, error))
        return false;
    const char *lines = arguments_value(arguments, "lines");
    if (lines && !units_parse_count(lines, 0, MAX_LAST_LINES, &listing->capacity, error))
        return false;
    bool json = arguments_has(arguments, "json");
    bool csv = arguments_has(arguments, "csv");
    if (json && csv)
        return error_set(error, "give either --json or --csv");
    AuditQuery *query = &filter->query;
    query->follow = arguments_has(arguments, "follow");
    if (query->follow && arguments_word(arguments, 0))
        return error_set(error, "a bundle does not grow, so leave out --follow");
    if (json)
        listing->render = render_json;
    else if (csv)
        listing->render = render_csv;
    else if (!query->events)
        query->events = audit_query_usual_events();
    bool follows_from_the_end = query->follow && !query->since[0] && !query->session[0];
    if (lines || follows_from_the_end)
        listing->last = memory_allocate(listing->capacity + 1, sizeof *listing->last);
    return true;
}

static int run_log(const Arguments *arguments, Error *error) {
    AUTO_FILTER Filter filter = {0};
    Listing listing = {.filter = &filter, .render = render_text, .capacity = LINES_BEFORE_FOLLOWING};
    if (!parse_log_options(arguments, &filter, &listing, error))
        return COMMAND_FAILED;
    if (listing.render == render_csv) {
        AUTO_FREE char *heading = render_csv_heading();
        fputs(heading, stdout);
    }
    Evidence evidence = {.bundle = arguments_word(arguments, 0)};
    AuditVisitor visitor = {.visit = list_record, .context = &listing};
    AUTO_JSON *answer = evidence_query(&evidence, &filter.query, visitor, error);
    // What was read before a failure is still shown.
    print_last(&listing);
    if (!answer)
        return COMMAND_FAILED;
    if (listing.count == 0 && listing.capacity > 0 && listing.render == render_text)
        output_notice("no record matches");
    return 0;
}

// The text may have been pasted from a file, as in --head "$(cat FILE)", with its byte-order mark and carriage return.
static bool parse_head(const char *typed, AuditPoint *point, Error *error) {
    AUTO_BUFFER Buffer decoded = {0};
    if (!encoding_decode(typed, strlen(typed), &decoded, error))
        return error_wrap(error, "--head");
    const char *text = buffer_text(&decoded);
    AUTO_FREE char *line = string_format("%.*s", (int)strcspn(text, "\r\n"), text);
    return audit_point_parse(line, point, error);
}

// Without --key, a bundle is checked against this host's own key, and never against the one that it carries.
static bool load_trust(const Arguments *arguments, AuditTrust *trust, Error *error) {
    AUTO_LIST StringList given = {0};
    arguments_values(arguments, "key", &given);
    for (size_t i = 0; i < given.count; i++)
        if (!evidence_add_key(given.items[i], &trust->keys, error))
            return false;
    char own[AUDIT_KEY_SIZE];
    if (!given.count && arguments->words.count) {
        if (!evidence_host_key(own, error))
            return error_set(error, "a bundle needs its host's public key: add --key, with what `sandvault audit key` "
                                    "prints there");
        list_add(&trust->keys, own);
    }
    const char *head = arguments_value(arguments, "head");
    if (!head)
        return true;
    if (arguments->words.count > 1)
        return error_set(error, "--head belongs to one log, so give one bundle");
    return parse_head(head, &trust->remembered, error);
}

// The bundles that were named, or else this host. `trust` is the caller's to free.
static Evidence *load_evidence(const Arguments *arguments, AuditTrust *trust, size_t *count, Error *error) {
    if (!load_trust(arguments, trust, error))
        return NULL;
    *count = arguments->words.count ? arguments->words.count : 1;
    Evidence *evidence = memory_allocate(*count, sizeof *evidence);
    for (size_t i = 0; i < *count; i++)
        evidence[i] = (Evidence){.bundle = arguments_word(arguments, i), .trust = *trust};
    return evidence;
}

static int run_verify(const Arguments *arguments, Error *error) {
    AUTO(audit_query_free) AuditQuery holder = {0};
    size_t count = 0;
    AUTO_FREE Evidence *evidence = load_evidence(arguments, &holder.trust, &count, error);
    if (!evidence)
        return COMMAND_FAILED;
    AUTO_JSON *verdicts = json_array();
    bool intact = true;
    for (size_t i = 0; i < count; i++) {
        json_t *verdict = evidence_verify(&evidence[i], error);
        if (!verdict)
            return COMMAND_FAILED;
        if (!json_is_true_at(verdict, "ok"))
            intact = false;
        json_object_del(verdict, "everyone");
        json_array_append_new(verdicts, verdict);
        if (!arguments_has(arguments, "json"))
            evidence_print_verdict(verdict);
    }
    if (arguments_has(arguments, "json"))
        output_json(verdicts);
    return intact ? 0 : STATUS_NO;
}

static void warn_if_broken(const json_t *verdict) {
    if (!json_is_true_at(verdict, "ok"))
        output_notice("warning: the chain in %s is broken: %s", json_text_at(verdict, "source"),
                      json_text_at(json_array_get(json_object_get(verdict, "problems"), 0), "text"));
}

static bool export_line(const char *line, size_t size, void *stream) {
    if (fwrite(line, 1, size, stream) != size)
        return false;
    return fputc('\n', stream) != EOF;
}

static int run_export(const Arguments *arguments, Error *error) {
    AUTO_OUTPUT_FILE OutputFile output = {0};
    if (!output_file_open(arguments_value(arguments, "output"), &output, error))
        return COMMAND_FAILED;
    if (isatty(fileno(output.stream))) {
        error_set(error, "a bundle is not for a terminal; add -o FILE");
        return COMMAND_FAILED;
    }
    AuditQuery query = {.selection = SELECT_ALL, .verify = true, .uid = AUDIT_NO_USER};
    AuditVisitor visitor = {.visit = export_line, .context = output.stream};
    AUTO_JSON *verdict = evidence_query(&(Evidence){0}, &query, visitor, error);
    if (!verdict)
        return COMMAND_FAILED;
    if (!output_file_commit(&output, error))
        return COMMAND_FAILED;
    warn_if_broken(verdict);
    if (output.stream != stdout)
        output_notice("wrote %lld records; to check them anywhere: sandvault audit verify %s --key %s",
                      json_integer_at(verdict, "records"), output.path, json_text_at(verdict, "key"));
    return 0;
}

static int run_report(const Arguments *arguments, Error *error) {
    const char *path = arguments_value(arguments, "output");
    if (!path && isatty(STDOUT_FILENO)) {
        error_set(error, "a report is a web page; add -o FILE, such as -o report.html");
        return COMMAND_FAILED;
    }
    AUTO_FILTER Filter filter = {0};
    if (!filter_from_arguments(arguments, &filter, error))
        return COMMAND_FAILED;
    size_t count = 0;
    AUTO_FREE Evidence *evidence = load_evidence(arguments, &filter.query.trust, &count, error);
    if (!evidence)
        return COMMAND_FAILED;
    AUTO_JSON *verdicts = report_write(evidence, count, &filter, path, error);
    if (!verdicts)
        return COMMAND_FAILED;
    for (size_t i = 0; i < json_array_size(verdicts); i++)
        warn_if_broken(json_array_get(verdicts, i));
    return 0;
}

static int run_key(const Arguments *arguments, Error *error) {
    char key[AUDIT_KEY_SIZE];
    if (!evidence_host_key(key, error))
        return COMMAND_FAILED;
    output_line(stdout, COLOUR_NONE, "%s", key);
    return 0;
}

static const Option log_options[] = {
    {"event", 0, "NAME", "only this event, or this family, such as network; may be repeated"},
    {"follow", 'f', NULL, "go on printing records as they are written"},
    {"lines", 'n', "N", "only the last N records; with --follow, 10 unless --since or --session is given"},
    {"csv", 0, NULL, "print CSV"},
    {0},
};

static const Option trust_options[] = {
    {"key", 0, "KEY", "a host's public key, or a file that holds it; may be repeated"},
    {"head", 0, "N:HASH", "a record seen earlier, which the log must still hold"},
    {0},
};

static const Option output_options[] = {{"output", 'o', "FILE", "write to this file, not to standard output"}, {0}};

static const Command log_command = {
    .name = "log",
    .usage = "[OPTIONS] [BUNDLE]",
    .summary = "show the records of this host, or of a bundle",
    .details = "You see your own records. Root and the group " AUDITORS_GROUP " see everyone's.\n"
               "Times are UTC. With --json, each record is one line, as in the log.",
    .examples = "sandvault audit log --project . --since 2h\nsandvault audit log -f --event network.denied\n"
                "sandvault audit log --since 2030-01-01 --csv >january.csv",
    .options = {filter_options, log_options, json_options},
    .maximum_words = 1,
    .run = run_log,
};

static const Command verify_command = {
    .name = "verify",
    .usage = "[OPTIONS] [BUNDLE...]",
    .summary = "check that no record was edited, removed, reordered or cut off",
    .details = "Exits 1, naming the place, if one was. A bundle needs only its host's public key.",
    .examples = "sandvault audit verify\nsandvault audit verify build1.jsonl --key build1.pub",
    .options = {trust_options, json_options},
    .maximum_words = SIZE_MAX,
    .run = run_verify,
};

static const Command export_command = {
    .name = "export",
    .usage = "[-o FILE]",
    .summary = "write the whole log as a signed bundle that another machine can verify",
    .details = "For root and the group " AUDITORS_GROUP ". For a spreadsheet, see: sandvault audit log --csv",
    .examples = "sandvault audit export -o build1.jsonl\nsandvault audit export | gzip >build1.jsonl.gz",
    .options = {output_options},
    .run = run_export,
};

static const Command report_command = {
    .name = "report",
    .usage = "-o FILE [OPTIONS] [BUNDLE...]",
    .summary = "write one HTML page for an auditor, from this host or from bundles",
    .examples = "sandvault audit report -o report.html --since 30d\n"
                "sandvault audit report -o fleet.html a.jsonl b.jsonl --key a.pub --key b.pub",
    .options = {output_options, filter_options, trust_options},
    .maximum_words = SIZE_MAX,
    .run = run_report,
};

static const Command key_command = {
    .name = "key",
    .usage = "",
    .summary = "print the public key that verifies this host's log",
    .examples = "sandvault audit key >build1.pub",
    .run = run_key,
};

const Command command_audit = {
    .name = "audit",
    .usage = "COMMAND",
    .summary = "read, verify and export the signed log of what agents did",
    .examples = "sandvault audit log --since 1h\nsandvault audit verify\nsandvault audit report -o report.html",
    .subcommands =
        (const Command *const[]){&log_command, &verify_command, &export_command, &report_command, &key_command, NULL},
};
