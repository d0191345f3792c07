#include "lib/seatbelt/patterns.h"

#include <fnmatch.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/seatbelt/regex.h"

// A negation cancels a match only at the same component of a path, which one regex cannot express. So each depth gets
// a filter of its own, down to this many folders into a share.
enum { NEGATION_DEPTH = 6 };

// Which component of a path a pattern is to match.
typedef struct {
    enum {
        AT_END,     // the last
        ABOVE,      // any folder above the last
        AT_DEPTH,   // the folder above the last that is at `depth`
        FROM_DEPTH, // such a folder at `depth` or deeper
    } kind;
    int depth; // 1 is a folder in "/"
} Position;

typedef struct {
    Seatbelt *profile;
    const FileRules *rules;
} Writer;

static int depth_of(const char *path) {
    int depth = 0;
    for (; path[0] && path[1]; path++)
        if (*path == '/')
            depth++;
    return depth;
}

static bool is_double_star(const char *part) {
    return strcmp(part, "**") == 0;
}

static int count_double_stars(const Pattern *pattern) {
    int count = 0;
    for (size_t i = 0; i < pattern->parts.count; i++)
        if (is_double_star(pattern->parts.items[i]))
            count++;
    return count;
}

static const char *last_part(const Pattern *pattern) {
    return pattern->parts.items[pattern->parts.count - 1];
}

static bool is_literal(const char *part) {
    return !strpbrk(part, "*?[\\");
}

// False only where it is sure that no name matches the last part of both.
static bool may_overlap(const Pattern *first, const Pattern *second) {
    const char *one = last_part(first);
    const char *other = last_part(second);
    if (is_literal(one))
        return fnmatch(other, one, 0) == 0;
    if (is_literal(other))
        return fnmatch(one, other, 0) == 0;
    return true;
}

// Appends one choice: the pattern as it runs from the folder `start`. Appends nothing if it cannot end at `position`.
static void append_from(Buffer *regex, const char *start, const Pattern *pattern, Position position) {
    int double_stars = count_double_stars(pattern);
    int fixed_depth = depth_of(start) + (int)pattern->parts.count - double_stars;
    bool has_depth = position.kind == AT_DEPTH || position.kind == FROM_DEPTH;
    // How many folders "**" must stand for.
    int gap = has_depth ? position.depth - fixed_depth : 0;
    bool is_too_shallow = gap > 0 && double_stars == 0;
    bool is_too_deep = gap < 0 && position.kind == AT_DEPTH;
    if (is_too_shallow || is_too_deep)
        return;
    if (regex->length > 0)
        buffer_append_text(regex, "|");
    // Each part brings its own slash, so "/" adds nothing.
    regex_append_literal(regex, start[1] ? start : "");
    for (size_t i = 0; i < pattern->parts.count; i++) {
        if (!is_double_star(pattern->parts.items[i])) {
            buffer_append_text(regex, "/");
            regex_append_glob(regex, pattern->parts.items[i]);
            continue;
        }
        for (int folder = 0; folder < gap; folder++)
            buffer_append_text(regex, REGEX_ANY_NAME);
        if (position.kind != AT_DEPTH)
            buffer_append_text(regex, "(" REGEX_ANY_NAME ")*");
    }
}

// Whether the folder lies in a hidden one into which no show leads.
static bool is_sealed(const FileRules *rules, const char *folder, int track) {
    AUTO_FILE_CURSOR FileCursor cursor = {0};
    files_seek(rules, folder, true, &cursor);
    return cursor.sealed[track];
}

// A filter for the pattern from each folder that it is relative to, and then `suffix`.
static char *write_regex(const Writer *writer, const FileMatcher *matcher, Position position, const char *suffix) {
    AUTO_LIST StringList starts = {0};
    files_list_starts(writer->rules, matcher, &starts);
    AUTO_BUFFER Buffer choices = {0};
    bool shows = matcher->list == LIST_SHOW && !matcher->pattern.negated;
    for (size_t i = 0; i < starts.count; i++) {
        if (shows && is_sealed(writer->rules, starts.items[i], files_track_of(matcher)))
            continue;
        append_from(&choices, starts.items[i], &matcher->pattern, position);
    }
    if (choices.length == 0)
        return NULL;
    AUTO_FREE char *regex = string_format("^(%s)%s", choices.data, suffix);
    return seatbelt_filter(writer->profile, "regex", regex);
}

// A pattern for any depth, such as "config", passes over git's own files. This lists those that it would have matched.
static void list_exempt(const FileMatcher *matcher, StringList *names) {
    if (!matcher->any_depth)
        return;
    for (const char *const *own = files_gits_own; *own; own++) {
        const char *name = strrchr(*own, '/') + 1;
        if (fnmatch(last_part(&matcher->pattern), name, 0) == 0)
            list_add(names, name);
    }
}

static char *write_exempt(const Writer *writer, const FileMatcher *matcher, Position position) {
    // Each lies in .git, so it is at depth 2 or more.
    bool can_be_there = position.kind == AT_END || (position.kind == AT_DEPTH && position.depth >= 2);
    if (!can_be_there)
        return NULL;
    AUTO_LIST StringList names = {0};
    list_exempt(matcher, &names);
    if (names.count == 0)
        return NULL;
    AUTO_BUFFER Buffer regex = {0};
    if (position.kind != AT_END)
        buffer_append_text(&regex, "^");
    for (int depth = 2; depth < position.depth; depth++)
        buffer_append_text(&regex, REGEX_ANY_NAME);
    AUTO_FREE char *choices = list_join(&names, "|");
    text_append(&regex, "/\\.git/(%s)%s", choices, position.kind == AT_END ? "$" : "/");
    return seatbelt_filter(writer->profile, "regex", regex.data);
}

// A filter for the paths whose component at `position` the pattern matches.
static char *write_at(const Writer *writer, const FileMatcher *matcher, Position position) {
    char *filter = write_regex(writer, matcher, position, position.kind == AT_END ? "$" : "/");
    if (!filter)
        return NULL;
    if (position.kind == AT_END && matcher->pattern.folders_only)
        filter = seatbelt_both(filter, string_copy("(vnode-type DIRECTORY)"));
    return seatbelt_except(filter, write_exempt(writer, matcher, position));
}

// The first negation past `after` that could cancel a match of `matcher`, or NULL.
static const FileMatcher *next_negation(const FileRules *rules, const FileMatcher *matcher, const FileMatcher *after) {
    for (const FileMatcher *later = after + 1; later < rules->matchers + rules->count; later++) {
        if (later->pattern.negated && files_in_one_list(later, matcher) &&
            may_overlap(&matcher->pattern, &later->pattern))
            return later;
    }
    return NULL;
}

// write_at, less what the negations after the pattern cancel.
static char *write_uncancelled(const Writer *writer, const FileMatcher *matcher, Position position) {
    char *filter = write_at(writer, matcher, position);
    if (!filter)
        return NULL;
    const FileRules *rules = writer->rules;
    char *cancelled = NULL;
    for (const FileMatcher *negation = next_negation(rules, matcher, matcher); negation;
         negation = next_negation(rules, matcher, negation)) {
        // A negation with two "**" cannot be tied to one depth. So that the filter errs towards denying, it then
        // cancels a show at any depth, and a hide or a protect at none.
        if (position.kind == AT_END || count_double_stars(&negation->pattern) <= 1)
            cancelled = seatbelt_either(cancelled, write_at(writer, negation, position));
        else if (matcher->list == LIST_SHOW)
            cancelled = seatbelt_either(cancelled, write_at(writer, negation, (Position){.kind = ABOVE}));
    }
    return seatbelt_except(filter, cancelled);
}

// Whether a negation cancels every match of a folder, as with ".env" and "!.env/".
static bool matches_no_folder(const FileRules *rules, const FileMatcher *matcher) {
    AUTO_FREE char *parts = list_join(&matcher->pattern.parts, "/");
    for (const FileMatcher *negation = next_negation(rules, matcher, matcher); negation;
         negation = next_negation(rules, matcher, negation)) {
        AUTO_FREE char *negated_parts = list_join(&negation->pattern.parts, "/");
        bool has_every_start = (matcher->starts & ~negation->starts) == 0;
        // A negation for any depth passes over git's own files, which an anchored pattern still matches.
        bool exempts_more = negation->any_depth && !matcher->any_depth;
        if (strcmp(parts, negated_parts) == 0 && has_every_start && !exempts_more)
            return true;
    }
    return false;
}

static int deepest_start(const FileRules *rules) {
    AUTO_LIST StringList starts = {0};
    files_list_starts(rules, &(FileMatcher){.starts = ~0U}, &starts);
    int deepest = 0;
    for (size_t i = 0; i < starts.count; i++) {
        int depth = depth_of(starts.items[i]);
        if (depth > deepest)
            deepest = depth;
    }
    return deepest;
}

// A filter for what lies in a folder that the pattern matches.
static char *write_contents(const Writer *writer, const FileMatcher *matcher) {
    if (matches_no_folder(writer->rules, matcher))
        return NULL;
    AUTO_LIST StringList exempt = {0};
    list_exempt(matcher, &exempt);
    bool has_exceptions = exempt.count > 0 || next_negation(writer->rules, matcher, matcher);
    if (!has_exceptions)
        return write_at(writer, matcher, (Position){.kind = ABOVE});
    // Exceptions need a filter for each depth. Where there can be none, a hide or a protect holds with no exception,
    // and a show does not hold.
    bool denies = matcher->list != LIST_SHOW;
    if (count_double_stars(&matcher->pattern) > 1) {
        if (!denies)
            return NULL;
        return write_at(writer, matcher, (Position){.kind = ABOVE});
    }
    int deepest = deepest_start(writer->rules) + NEGATION_DEPTH;
    char *filter = NULL;
    if (denies)
        filter = write_at(writer, matcher, (Position){.kind = FROM_DEPTH, .depth = deepest + 1});
    for (int depth = 1; depth <= deepest; depth++) {
        Position position = {.kind = AT_DEPTH, .depth = depth};
        filter = seatbelt_either(filter, write_uncancelled(writer, matcher, position));
    }
    return filter;
}

char *seatbelt_match(Seatbelt *profile, const FileRules *rules, const FileMatcher *matcher) {
    Writer writer = {.profile = profile, .rules = rules};
    char *itself = write_uncancelled(&writer, matcher, (Position){.kind = AT_END});
    return seatbelt_either(itself, write_contents(&writer, matcher));
}

static bool is_among(const FileMatcher *matcher, FileList list, int track) {
    return matcher->list == list && files_track_of(matcher) == track && !matcher->pattern.negated;
}

// A show for any depth does not reach into a hidden folder. This is a filter for its matches that lie in one.
static char *write_out_of_reach(const Writer *writer, const FileMatcher *show) {
    AUTO_BUFFER Buffer suffix = {0};
    buffer_append_text(&suffix, "(" REGEX_ANY_NAME ")*/");
    regex_append_glob(&suffix, last_part(&show->pattern));
    buffer_append_text(&suffix, REGEX_OR_BELOW);
    char *filter = NULL;
    const FileRules *rules = writer->rules;
    for (const FileMatcher *hide = rules->matchers; hide < rules->matchers + rules->count; hide++)
        if (is_among(hide, LIST_HIDE, files_track_of(show)) && !matches_no_folder(rules, hide))
            filter = seatbelt_either(filter, write_regex(writer, hide, (Position){.kind = ABOVE}, suffix.data));
    return filter;
}

char *seatbelt_shown(Seatbelt *profile, const FileRules *rules, int track) {
    Writer writer = {.profile = profile, .rules = rules};
    char *filter = NULL;
    for (const FileMatcher *show = rules->matchers; show < rules->matchers + rules->count; show++) {
        if (!is_among(show, LIST_SHOW, track))
            continue;
        char *shown = seatbelt_match(profile, rules, show);
        if (show->any_depth)
            shown = seatbelt_except(shown, write_out_of_reach(&writer, show));
        filter = seatbelt_either(filter, shown);
    }
    return filter;
}

bool seatbelt_may_be_redacted(const FileRules *rules, const FileMatcher *matcher) {
    for (const FileMatcher *other = rules->matchers; other < rules->matchers + rules->count; other++)
        if (other->redacts && !other->pattern.negated && may_overlap(&matcher->pattern, &other->pattern))
            return true;
    return false;
}
