#include "lib/seatbelt/fallback.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

enum { MAX_REFUSED_RULES = 16, MAX_QUOTED_BYTES = 100 };

// They choose a denial's error, and mark it in the log. It denies just the same without them.
static const struct {
    const char *opening, *loss;
} modifiers[] = {
    {"(with errno ", "a closed file gives \"Operation not permitted\", which some programs do not expect"},
    {"(with message ", "denials are neither explained nor recorded"},
};

// Each item is one rule, with the comments that follow it.
static void split_rules(const char *text, StringList *rules) {
    while (*text) {
        const char *next = strstr(text, "\n(");
        size_t length = next ? (size_t)(next + 1 - text) : strlen(text);
        list_adopt(rules, string_format("%.*s", (int)length, text));
        text += length;
    }
}

static char *join_first(const StringList *rules, size_t count) {
    return list_join(&(StringList){.items = rules->items, .count = count}, "");
}

char *seatbelt_without_optional(const char *text) {
    AUTO_LIST StringList rules = {0};
    split_rules(text, &rules);
    for (size_t i = 0; i < rules.count; i++)
        if (strstr(rules.items[i], ") ; optional\n"))
            rules.items[i][0] = '\0';
    return join_first(&rules, rules.count);
}

static bool accepts_first(const StringList *rules, size_t count, SeatbeltTrial *accepts, const void *context) {
    AUTO_FREE char *text = join_first(rules, count);
    return accepts(text, context);
}

// Bisects a profile that is refused as a whole. Its first rule, which names the version, is taken to be good.
static size_t find_first_refused(const StringList *rules, SeatbeltTrial *accepts, const void *context) {
    size_t good = 1;
    size_t bad = rules->count;
    while (good + 1 < bad) {
        size_t middle = (good + bad) / 2;
        if (accepts_first(rules, middle, accepts, context))
            good = middle;
        else
            bad = middle;
    }
    return bad - 1;
}

static void remove_modifier(char *rule, const char *opening) {
    char *start = strstr(rule, opening);
    const char *end = start ? strchr(start, ')') : NULL;
    if (end)
        memmove(start, end + 1, strlen(end + 1) + 1);
}

static bool do_without(StringList *rules, size_t refused, StringList *warnings) {
    char *rule = rules->items[refused];
    // The default is to deny, so a profile with one allow rule fewer can only be tighter.
    if (text_starts_with(rule, "(allow ")) {
        int length = (int)strcspn(rule, "\n");
        list_adopt(warnings, string_format("this macOS refuses a rule, so the session goes without it: %.*s",
                                           length < MAX_QUOTED_BYTES ? length : MAX_QUOTED_BYTES, rule));
        rule[0] = '\0';
        return true;
    }
    for (size_t kind = 0; kind < COUNT_OF(modifiers); kind++) {
        if (!strstr(rule, modifiers[kind].opening))
            continue;
        for (size_t i = 0; i < rules->count; i++)
            remove_modifier(rules->items[i], modifiers[kind].opening);
        list_adopt(warnings,
                   string_format("this macOS refuses %s...), so %s", modifiers[kind].opening, modifiers[kind].loss));
        return true;
    }
    return false;
}

char *seatbelt_without_refused(const char *text, SeatbeltTrial *accepts, const void *context, StringList *warnings) {
    AUTO_LIST StringList rules = {0};
    split_rules(text, &rules);
    for (int dropped = 0; !accepts_first(&rules, rules.count, accepts, context); dropped++) {
        if (dropped == MAX_REFUSED_RULES || rules.count == 0)
            break;
        if (!do_without(&rules, find_first_refused(&rules, accepts, context), warnings))
            break;
    }
    return join_first(&rules, rules.count);
}
