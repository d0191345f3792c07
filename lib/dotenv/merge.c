// Carrying the edits of a copy over to a newer version of the file that it was made from.
#include <string.h>

#include "lib/base/text.h"
#include "lib/dotenv/dotenv.h"

// Whether the name was added, removed or given another value.
static bool was_edited(const Dotenv *old, const Dotenv *edited, const char *name) {
    const DotenvEntry *before = dotenv_find(old, name);
    const DotenvEntry *after = dotenv_find(edited, name);
    if (!before || !after)
        return before != after;
    return strcmp(before->value, after->value) != 0;
}

void dotenv_merge(const char *old_text, const char *edited_text, const char *new_text, Buffer *merged) {
    AUTO_DOTENV Dotenv old = {0};
    AUTO_DOTENV Dotenv edited = {0};
    AUTO_DOTENV Dotenv new = {0};
    dotenv_parse(old_text, &old);
    dotenv_parse(edited_text, &edited);
    dotenv_parse(new_text, &new);
    for (const DotenvEntry *entry = new.entries; entry < new.entries + new.count; entry++) {
        if (!entry->name || !was_edited(&old, &edited, entry->name)) {
            text_append(merged, "%s\n", entry->text);
            continue;
        }
        // Only the last of several assignments is replaced, so that a long one is not repeated.
        const DotenvEntry *replacement = dotenv_find(&edited, entry->name);
        if (replacement && entry == dotenv_find(&new, entry->name))
            text_append(merged, "%s\n", replacement->text);
    }
    for (const DotenvEntry *entry = edited.entries; entry < edited.entries + edited.count; entry++) {
        bool is_only_here = entry->name && !dotenv_find(&new, entry->name);
        if (is_only_here && was_edited(&old, &edited, entry->name))
            text_append(merged, "%s\n", entry->text);
    }
}
