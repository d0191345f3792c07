// What the agent has changed in its copies of redacted files. The real files are never written, so the person is shown
// each edit, and can make it there too.
#include <string.h>

#include "cli/session/steps.h"
#include "cli/ui/output.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/dotenv/dotenv.h"

enum { MAX_LINES = 40, MAX_VALUE_BYTES = 200 };

static void add_line(StringList *lines, char sign, const DotenvEntry *entry) {
    if (lines->count > MAX_LINES)
        return;
    if (lines->count == MAX_LINES)
        list_add(lines, "  and more");
    else if (sign == '-')
        list_adopt(lines, string_format("  - %.*s", MAX_VALUE_BYTES, entry->name));
    else
        list_adopt(lines,
                   string_format("  %c %.*s=%.*s", sign, MAX_VALUE_BYTES, entry->name, MAX_VALUE_BYTES, entry->value));
}

static void list_changes(const char *before_text, const char *after_text, StringList *lines) {
    AUTO_DOTENV Dotenv before = {0};
    AUTO_DOTENV Dotenv after = {0};
    dotenv_parse(before_text, &before);
    dotenv_parse(after_text, &after);
    for (size_t i = 0; i < after.name_count; i++) {
        const DotenvEntry *old = dotenv_find(&before, after.by_name[i]->name);
        if (!old || strcmp(old->value, after.by_name[i]->value) != 0)
            add_line(lines, old ? '~' : '+', after.by_name[i]);
    }
    for (size_t i = 0; i < before.name_count; i++)
        if (!dotenv_find(&after, before.by_name[i]->name))
            add_line(lines, '-', before.by_name[i]);
}

void session_take_edit(Session *session, Message *report) {
    const char *path = wire_get_text(report);
    const char *before = wire_get_text(report);
    const char *after = wire_get_text(report);
    StringList *lines = &session->channel.edits;
    if (lines->count >= MAX_LINES)
        return;
    const char *relative = session->place.project[0] ? path_below(path, session->place.project) : NULL;
    const char *name = relative ? relative : path;
    if (!after[0]) {
        list_adopt(lines,
                   string_format("it removed its copy of %s, which comes back next time; yours is unchanged", name));
        return;
    }
    list_adopt(lines, string_format("it edited its copy of %s; yours is unchanged", name));
    list_changes(before, after, lines);
}

bool session_report_edits(Session *session, Error *error) {
    const StringList *lines = &session->channel.edits;
    for (size_t i = 0; i < lines->count && !session->options.quiet; i++) {
        if (session->collector)
            session->collector->take_notice(lines->items[i], session->collector_context);
        output_notice("%s", lines->items[i]);
    }
    return true;
}
