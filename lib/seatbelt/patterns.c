#include "lib/seatbelt/patterns.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/seatbelt/regex.h"

// A negation cancels a match only at the same folder, so each depth takes a filter, down to this far into a share.
enum { NEGATION_DEPTH = 6 };

// Which component of a path a pattern is to match.
typedef struct {
    enum { AT_END, ABOVE, AT_DEPTH, FROM_DEPTH } kind; // all but the first are about the folders above the end
    int depth;                                         // 1 is a folder in "/"
} Position;

typedef struct {
    Seatbelt *profile;
    const FileRules *rules;
} Writer;

static int depth_of(const char *path) {
    int depth = 0;
    for (; path[0] && path[1]; path++)
        depth += *path == '/';
    return depth;
}

static int count_stars(const Pattern *pattern) {
    int count = 0;
    for (size_t i = 0; i < pattern->parts.count; i++)
        count += strcmp(pattern->parts.items[i], "**") == 0;
    return count;
}

static const char *last_part(const Pattern *pattern) {
    return pattern->parts.items[pattern->parts.count - 1];
}

// False only where it is sure that no name ends both.
static bool may_overlap(const Pattern *first, const Pattern *second) {
    const char *one = last_part(first), *other = last_part(second);
    return !strpbrk(one, "*?[\\")     ? fnmatch(other, one, 0) == 0
           : !strpbrk(other, "*?[\\") ? fnmatch(one, other, 0) == 0
                                      : true;
}

// Appends the pattern as it runs from `start`, unless it cannot end at that position.
static void append_from(Buffer *regex, const char *start, const Pattern *pattern, Position position) {
    bool counted = position.kind == AT_DEPTH || position.kind == FROM_DEPTH;
    int stars = count_stars(pattern);
    int spare = counted ? position.depth - depth_of(start) - ((int)pattern->parts.count - stars) : 0;
    if ((spare > 0 && !stars) || (spare < 0 && position.kind == AT_DEPTH))
        return;
    buffer_append_text(regex, regex->length ? "|" : "");
    regex_append_literal(regex, start[1] ? start : "");
    for (size_t i = 0; i < pattern->parts.count; i++) {
        if (strcmp(pattern->parts.items[i], "**") != 0) {
            buffer_append_text(regex, "/");
            regex_append_glob(regex, pattern->parts.items[i]);
            continue;
        }
        for (int named = 0; named < spare; named++)
            buffer_append_text(regex, REGEX_ANY_NAME);
        buffer_append_text(regex, position.kind == AT_DEPTH ? "" : "(" REGEX_ANY_NAME ")*");
    }
}

static bool is_sealed(const FileRules *rules, const char *folder, int track) {
    AUTO_FILE_CURSOR FileCursor cursor = {0};
    files_seek(rules, folder, true, &cursor);
    return cursor.sealed[track];
}

// The pattern from each of its starts, and then `ending`.
static char *write_regex(const Writer *writer, const FileMatcher *matcher, Position position, const char *ending) {
    AUTO_LIST StringList starts = {0};
    AUTO_BUFFER Buffer choices = {0};
    files_list_starts(writer->rules, matcher, &starts);
    bool shows = matcher->list == LIST_SHOW && !matcher->pattern.negated;
    for (size_t i = 0; i < starts.count; i++)
        if (!shows || !is_sealed(writer->rules, starts.items[i], files_track_of(matcher)))
            append_from(&choices, starts.items[i], &matcher->pattern, position);
    AUTO_FREE char *regex = string_format("^(%s)%s", buffer_text(&choices), ending);
    return choices.length ? seatbelt_filter(writer->profile, "regex", regex) : NULL;
}

// Those of git's own files that this pattern would match, and passes over.
static void list_spared(const FileMatcher *matcher, StringList *names) {
    for (const char *const *own = files_gits_own; matcher->any_depth && *own; own++)
        if (fnmatch(last_part(&matcher->pattern), strrchr(*own, '/') + 1, 0) == 0)
            list_add(names, strrchr(*own, '/') + 1);
}

static char *write_spared(const Writer *writer, const FileMatcher *matcher, Position position) {
    AUTO_LIST StringList names = {0};
    AUTO_BUFFER Buffer regex = {0};
    list_spared(matcher, &names);
    if (!names.count || !(position.kind == AT_END || (position.kind == AT_DEPTH && position.depth >= 2)))
        return NULL;
    buffer_append_text(&regex, position.kind == AT_END ? "" : "^");
    for (int depth = 2; depth < position.depth; depth++)
        buffer_append_text(&regex, REGEX_ANY_NAME);
    AUTO_FREE char *choices = list_join(&names, "|");
    text_append(&regex, "/\\.git/(%s)%s", choices, position.kind == AT_END ? "$" : "/");
    return seatbelt_filter(writer->profile, "regex", regex.data);
}

static char *write_at(const Writer *writer, const FileMatcher *matcher, Position position) {
    char *filter = write_regex(writer, matcher, position, position.kind == AT_END ? "$" : "/");
    if (position.kind == AT_END && matcher->pattern.folders_only)
        filter = seatbelt_both(filter, string_copy("(vnode-type DIRECTORY)"));
    return filter ? seatbelt_except(filter, write_spared(writer, matcher, position)) : NULL;
}

// The next pattern after `later` that could cancel a match of `matcher`, or NULL.
static const FileMatcher *next_negation(const FileRules *rules, const FileMatcher *matcher, const FileMatcher *later) {
    while (++later < rules->matchers + rules->count)
        if (later->pattern.negated && later->list == matcher->list &&
            later->rule->layer.name == matcher->rule->layer.name && may_overlap(&matcher->pattern, &later->pattern))
            return later;
    return NULL;
}

static char *write_uncancelled(const Writer *writer, const FileMatcher *matcher, Position position) {
    char *filter = write_at(writer, matcher, position), *cancelled = NULL;
    for (const FileMatcher *later = matcher; filter && (later = next_negation(writer->rules, matcher, later));) {
        if (position.kind == AT_END || count_stars(&later->pattern) <= 1)
            cancelled = seatbelt_either(cancelled, write_at(writer, later, position));
        else if (matcher->list == LIST_SHOW)
            cancelled = seatbelt_either(cancelled, write_at(writer, later, (Position){ABOVE}));
    }
    return seatbelt_except(filter, cancelled);
}

// As with ".env" and "!.env/".
static bool matches_no_folder(const FileRules *rules, const FileMatcher *matcher) {
    AUTO_FREE char *parts = list_join(&matcher->pattern.parts, "/");
    for (const FileMatcher *later = matcher; (later = next_negation(rules, matcher, later));) {
        AUTO_FREE char *negated = list_join(&later->pattern.parts, "/");
        if (strcmp(parts, negated) == 0 && !(matcher->starts & ~later->starts) &&
            later->any_depth <= matcher->any_depth)
            return true;
    }
    return false;
}

static int deepest_start(const FileRules *rules) {
    AUTO_LIST StringList starts = {0};
    files_list_starts(rules, &(FileMatcher){.starts = ~0U}, &starts);
    int deepest = 0;
    for (size_t i = 0; i < starts.count; i++)
        deepest = depth_of(starts.items[i]) > deepest ? depth_of(starts.items[i]) : deepest;
    return deepest;
}

static char *write_contents(const Writer *writer, const FileMatcher *matcher) {
    AUTO_LIST StringList spared = {0};
    list_spared(matcher, &spared);
    bool denies = matcher->list != LIST_SHOW;
    if (matches_no_folder(writer->rules, matcher))
        return NULL;
    if (!spared.count && !next_negation(writer->rules, matcher, matcher))
        return write_at(writer, matcher, (Position){ABOVE});
    if (count_stars(&matcher->pattern) > 1)
        return denies ? write_at(writer, matcher, (Position){ABOVE}) : NULL;
    int deepest = deepest_start(writer->rules) + NEGATION_DEPTH;
    char *filter = denies ? write_at(writer, matcher, (Position){FROM_DEPTH, deepest + 1}) : NULL;
    for (int depth = 1; depth <= deepest; depth++)
        filter = seatbelt_either(filter, write_uncancelled(writer, matcher, (Position){AT_DEPTH, depth}));
    return filter;
}

char *seatbelt_match(Seatbelt *profile, const FileRules *rules, const FileMatcher *matcher) {
    Writer writer = {profile, rules};
    char *itself = write_uncancelled(&writer, matcher, (Position){AT_END});
    return seatbelt_either(itself, write_contents(&writer, matcher));
}

static bool is_among(const FileMatcher *matcher, FileList list, int track) {
    return matcher->list == list && files_track_of(matcher) == track && !matcher->pattern.negated;
}

// A show for any depth does not reach into a hidden folder.
static char *write_out_of_reach(const Writer *writer, const FileMatcher *show) {
    AUTO_BUFFER Buffer ending = {0};
    buffer_append_text(&ending, "(" REGEX_ANY_NAME ")*/");
    regex_append_glob(&ending, last_part(&show->pattern));
    buffer_append_text(&ending, REGEX_OR_BELOW);
    char *filter = NULL;
    const FileRules *rules = writer->rules;
    for (const FileMatcher *hide = rules->matchers; hide < rules->matchers + rules->count; hide++)
        if (is_among(hide, LIST_HIDE, files_track_of(show)) && !matches_no_folder(rules, hide))
            filter = seatbelt_either(filter, write_regex(writer, hide, (Position){ABOVE}, ending.data));
    return filter;
}

char *seatbelt_shown(Seatbelt *profile, const FileRules *rules, int track) {
    char *filter = NULL;
    for (const FileMatcher *show = rules->matchers; show < rules->matchers + rules->count; show++) {
        if (!is_among(show, LIST_SHOW, track))
            continue;
        char *shown = seatbelt_match(profile, rules, show);
        if (show->any_depth)
            shown = seatbelt_except(shown, write_out_of_reach(&(Writer){profile, rules}, show));
        filter = seatbelt_either(filter, shown);
    }
    return filter;
}
