#include "cli/audit/report.h"

#include "cli/audit/html.h"
#include "cli/audit/output_file.h"
#include "cli/audit/tables.h"
#include "cli/audit/timeline.h"
#include "lib/base/embedded.h"
#include "lib/base/layout.h"

typedef struct {
    const Filter *filter;
    Summary *summary;
} Gathering;

static bool gather(const char *line, size_t size, void *context) {
    const Gathering *gathering = context;
    AUTO_JSON *record = filter_take(gathering->filter, line, size);
    if (record)
        summary_add_record(gathering->summary, record);
    return true;
}

static bool is_ok(const json_t *object) {
    return json_is_true_at(object, "ok");
}

static void print_scope(FILE *page, const Summary *summary, const Filter *filter) {
    const json_t *first = json_array_get(summary->sources, 0);
    if (json_array_size(summary->sources) == 1)
        html_print(page, "<b>%s</b>", json_text_at(first, "host"));
    else
        html_print(page, "<b>%lld machines</b>", (long long)json_array_size(summary->sources));
    if (summary->first_time[0]) {
        html_print(page, " &middot; ");
        html_print_time(page, summary->first_time);
        html_print(page, " to ");
        html_print_time(page, summary->last_time);
        html_print(page, " UTC");
    }
    if (!json_is_true_at(first, "everyone"))
        html_print(page, " &middot; %s", "one user's own records");
    else
        html_print(page, " &middot; %s", filter->user ? "one user" : "all users");
    const char *const limits[][2] = {{"user", filter->user},
                                     {"project", filter->project},
                                     {"session", filter->query.session},
                                     {"since", filter->query.since},
                                     {"until", filter->query.until}};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (limits[i][1] && limits[i][1][0])
            html_print(page, " &middot; %s <code>%s</code>", limits[i][0], limits[i][1]);
}

static void print_banner(FILE *page, const char *section, const char *tone, const char *title, const char *detail) {
    html_print(page, "<a href=\"#%s\" class=\"banner %s\"><b>%s</b><span>%s</span></a>", section, tone, title, detail);
}

static void print_banners(FILE *page, const Summary *summary) {
    bool is_broken = false, has_failed = false, is_untested = false;
    for (size_t i = 0; i < json_array_size(summary->sources); i++) {
        const json_t *source = json_array_get(summary->sources, i);
        const json_t *verify = json_object_get(source, "verify");
        if (!is_ok(source))
            is_broken = true;
        if (!verify)
            is_untested = true;
        else if (!is_ok(verify))
            has_failed = true;
    }
    html_print(page, "<div class=\"banners\">");
    if (is_broken)
        print_banner(page, "chain", "bad", "The log is broken",
                     "Records were altered, removed or signed by another key. Do not rely on this page.");
    else
        print_banner(page, "chain", "good", "The log is intact",
                     "Every record is in the hash chain, and the chain's head is signed.");
    if (has_failed)
        print_banner(page, "verify", "bad", "A sandbox check failed",
                     "The latest run of sandvault verify found a promise that does not hold.");
    else if (is_untested)
        print_banner(page, "verify", "unknown", "The sandbox is not verified",
                     "These records lack a run of sandvault verify for a machine.");
    else
        print_banner(page, "verify", "good", "The sandbox held",
                     "The latest run of sandvault verify passed every check.");
    html_print(page, "</div>\n");
}

static void print_figures(FILE *page, const Summary *summary) {
    const struct {
        const char *label, *section, *tone;
        json_int_t count;
    } figures[] = {
        {"Sessions", "sessions", "", summary->session_count},
        {"Denials", "denials", "denied", summary->tables[AUDIT_SECTION_DENIALS].total},
        {"Flagged changes", "flagged", "flagged", summary->tables[AUDIT_SECTION_FLAGGED].total},
        {"Connections", "hosts", "", summary->tables[AUDIT_SECTION_HOSTS].total},
        {"Uses of a secret", "secrets", "", summary->tables[AUDIT_SECTION_SECRETS].total},
        {"Model tokens", "secrets", "", summary->tokens},
    };
    html_print(page, "<nav class=\"figures\">");
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        html_print(page, "<a class=\"card %s\" href=\"#%s\"><b>", figures[i].count ? figures[i].tone : "",
                   figures[i].section);
        html_print_count(page, figures[i].count);
        html_print(page, "</b><span>%s</span></a>", figures[i].label);
    }
    html_print(page, "</nav>\n");
}

static void print_chain(FILE *page, const json_t *source) {
    html_print(page, "<div class=\"card padded\"><h3><span class=\"pill %s\">%s</span> %s</h3><ul class=\"findings\">",
               is_ok(source) ? "good" : "bad", is_ok(source) ? "intact" : "broken", json_text_at(source, "host"));
    const json_t *problems = json_object_get(source, "problems"), *notes = json_object_get(source, "notes");
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const json_t *problem = json_array_get(problems, i);
        html_print(page, "<li class=\"problem\">%s", json_text_at(problem, "text"));
        if (json_integer_at(problem, "line"))
            html_print(page, " (<code>%s:%lld</code>)", json_text_at(problem, "file"),
                       json_integer_at(problem, "line"));
    }
    for (size_t i = 0; i < json_array_size(notes); i++)
        html_print(page, "<li>Note: %s", json_string_value(json_array_get(notes, i)));
    html_print(page, "</ul><dl><dt>Records<dd>%lld to %lld, with %lld checkpoints, from <code>%s</code><dt>Signed<dd>",
               json_integer_at(source, "first"), json_integer_at(source, "last"),
               json_integer_at(source, "checkpoints"), json_text_at(source, "source"));
    html_print_time(page, json_text_at(source, "time"));
    html_print(page, "<dt>Public key<dd><code>%s</code><dt>Head<dd><code>%s</code></dl></div>\n",
               json_text_at(source, "key"), json_text_at(source, "head"));
}

static void print_verify(FILE *page, const json_t *source) {
    const json_t *verify = json_object_get(source, "verify"), *checks = json_object_get(verify, "checks");
    if (!verify) {
        html_print(
            page,
            "<p class=\"card empty\">No run on %s is in these records. Run <code>sandvault verify</code> there.</p>",
            json_text_at(source, "host"));
        return;
    }
    html_print(page, "<div class=\"card padded\"><h3><span class=\"pill %s\">%s</span> %s <small>run by %s at ",
               is_ok(verify) ? "good" : "bad", is_ok(verify) ? "held" : "failed", json_text_at(source, "host"),
               json_text_at(verify, "user"));
    html_print_time(page, json_text_at(verify, "time"));
    html_print(page, "</small> <span class=\"tag\">reported</span></h3><ul class=\"checks\">");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        html_print(page, "<li class=\"%s\"><b>%s</b> <span>%s%s</span>", is_ok(check) ? "good" : "bad",
                   json_text_at(check, "check"), is_ok(check) ? "" : "FAILED: ", json_text_at(check, "detail"));
    }
    html_print(page, "</ul></div>\n");
}

static void print_page(FILE *page, const Summary *summary, const Filter *filter) {
    html_print(
        page,
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<title>sandvault audit report</title>\n<style>\n");
    fputs(embedded_find("cli/audit/report.css")->text, page);
    html_print(page, "</style></head><body>\n<header><h1>Agent activity <span>sandvault audit report</span></h1><p>");
    print_scope(page, summary, filter);
    html_print(page, "</p></header>\n<main>");
    print_banners(page, summary);
    print_figures(page, summary);
    html_print(page, "<section id=\"sessions\"><h2>Sessions</h2><p class=\"about\">Each command that ran in a sandbox. "
                     "Files counts those added (+), modified (~) and deleted (-), as reported.</p>\n");
    timeline_print(page, summary);
    tables_print_sessions(page, summary);
    html_print(page, "</section>\n");
    tables_print_all(page, summary);
    html_print(page,
               "<section id=\"verify\"><h2>Sandbox checks</h2><p class=\"about\">The latest run of <code>sandvault "
               "verify</code>. Each attempt on a decoy must succeed outside the sandbox and fail inside.</p>\n");
    for (size_t i = 0; i < json_array_size(summary->sources); i++)
        print_verify(page, json_array_get(summary->sources, i));
    html_print(page,
               "</section>\n<section id=\"chain\"><h2>The log's integrity</h2><p class=\"about\">This page is not "
               "signed. To check it, run <code>sandvault audit verify</code> on an exported bundle.</p>\n");
    for (size_t i = 0; i < json_array_size(summary->sources); i++)
        print_chain(page, json_array_get(summary->sources, i));
    char now[AUDIT_TIME_SIZE];
    audit_time_format(audit_time_now(), now);
    html_print(
        page, "</section></main>\n<footer><span class=\"tag\">reported</span> marks what a user's own command said, "
              "which the service could not see for itself. Times are UTC. Made by sandvault " SANDVAULT_VERSION " at ");
    html_print_time(page, now);
    html_print(page, ".</footer></body></html>\n");
}

json_t *report_write(const Evidence *evidence, size_t count, const Filter *filter, const char *path, Error *error) {
    AUTO_OUTPUT_FILE OutputFile output = {0};
    if (!output_file_open(path, &output, error))
        return NULL;
    AUTO_SUMMARY Summary summary;
    summary_begin(&summary);
    AuditQuery query = filter->query;
    query.verify = true;
    query.events = audit_query_usual_events();
    AuditVisitor visitor = {.visit = gather, .context = &(Gathering){.filter = filter, .summary = &summary}};
    AUTO_JSON *verdicts = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *verdict = evidence_query(&evidence[i], &query, visitor, error);
        if (!verdict)
            return NULL;
        summary_add_verdict(&summary, verdict);
        json_array_append_new(verdicts, verdict);
    }
    print_page(output.stream, &summary, filter);
    if (!output_file_commit(&output, error))
        return NULL;
    return TAKE(verdicts);
}
