#include "lib/policy/files.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/path.h"
#include "lib/base/text.h"

// The kinds of folder that a pattern can be relative to, as bits of FileMatcher.starts.
enum { AT_ROOT = 1, AT_HOME = 2, AT_PROJECT = 4, AT_SHARES = 8 };

const char *const files_gits_own[] = {"/.git/config", "/.git/hooks",   "/.git/index", "/.git/info",
                                      "/.git/logs",   "/.git/objects", "/.git/refs",  NULL};

static bool add_matcher(FileRules *rules, const Rule *rule, FileList list, const char *body, unsigned starts,
                        bool top_only) {
    FileMatcher *matcher = &rules->matchers[rules->count];
    *matcher = (FileMatcher){.rule = rule, .list = list, .starts = starts};
    AUTO_FREE char *text = string_format("%s%s%s", rule->text[0] == '!' ? "!" : "", top_only ? "/" : "", body);
    if (!pattern_parse(text, &matcher->pattern, &(Error){0}))
        return false;
    rules->count++;
    matcher->any_depth = top_only || !matcher->pattern.anchored;
    bool unhides_a_place = list == LIST_HIDE && matcher->pattern.negated && !matcher->any_depth;
    if (list == LIST_SHOW || unhides_a_place)
        rules->has_exceptions = true;
    return true;
}

static void add_rule(FileRules *rules, const Rule *rule, FileList list) {
    const char *body = rule->text[0] == '!' ? rule->text + 1 : rule->text;
    const char *slash = strchr(body, '/');
    bool names_folder = slash && slash[1] && !text_starts_with(body, "**/");
    if (text_starts_with(body, "~/")) {
        // Every rule was parsed when it entered the policy, so only "~/" by itself fails here.
        if (!add_matcher(rules, rule, list, body + 1, AT_HOME, false))
            add_matcher(rules, rule, list, "/*", AT_HOME, false);
    } else if (body[0] == '/') {
        add_matcher(rules, rule, list, body, AT_PROJECT | AT_ROOT, false);
    } else if (names_folder) {
        add_matcher(rules, rule, list, body, AT_PROJECT, false);
    } else if (rule->layer.kind == LAYER_BASE) {
        add_matcher(rules, rule, list, body, AT_PROJECT | AT_SHARES, true);
        if (rules->places.deep)
            add_matcher(rules, rule, list, body, AT_PROJECT, false);
    } else if (rule->layer.kind == LAYER_CEILING) {
        // From "/", or a caller could get around the rule by sharing something inside the folder that it hides.
        add_matcher(rules, rule, list, body, AT_ROOT, false);
    } else {
        add_matcher(rules, rule, list, body, AT_PROJECT | AT_SHARES, false);
    }
}

void files_compile(const Policy *policy, const FilePlaces *places, FileRules *rules) {
    const RuleList *lists[LIST_COUNT] = {&policy->files.hide, &policy->files.show, &policy->files.protect};
    // A rule makes at most two matchers.
    size_t capacity = 2 * policy->files.redact.count + 1;
    for (FileList list = 0; list < LIST_COUNT; list++)
        capacity += 2 * lists[list]->count;
    *rules =
        (FileRules){.policy = policy, .places = *places, .matchers = memory_allocate(capacity, sizeof(FileMatcher))};
    // These come first, since of two rules that match, the later decides, and a hide must beat a redact.
    for (size_t i = 0; i < policy->files.redact.count; i++)
        add_rule(rules, &policy->files.redact.items[i], LIST_HIDE);
    for (size_t i = 0; i < rules->count; i++)
        rules->matchers[i].redacts = true;
    for (FileList list = 0; list < LIST_COUNT; list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            add_rule(rules, &lists[list]->items[i], list);
}

void files_free(FileRules *rules) {
    for (size_t i = 0; i < rules->count; i++)
        pattern_free(&rules->matchers[i].pattern);
    free(rules->matchers);
    *rules = (FileRules){0};
}

bool files_is_own_share(const Policy *policy, const char *path) {
    const Rule *share = rules_find(&policy->files.write, path);
    if (!share)
        share = rules_find(&policy->files.read, path);
    return share && layer_is_explicit(share->layer);
}

static unsigned kinds_of_folder(const FileRules *rules, const char *path) {
    const FilePlaces *places = &rules->places;
    unsigned kinds = 0;
    if (strcmp(path, "/") == 0)
        kinds |= AT_ROOT;
    if (places->home && strcmp(path, places->home) == 0)
        kinds |= AT_HOME;
    if (places->project && strcmp(path, places->project) == 0)
        kinds |= AT_PROJECT;
    if (files_is_own_share(rules->policy, path))
        kinds |= AT_SHARES;
    return kinds;
}

void files_list_starts(const FileRules *rules, const FileMatcher *matcher, StringList *folders) {
    const char *const places[] = {"/", rules->places.home, rules->places.project};
    const RuleList *const shares[] = {&rules->policy->files.write, &rules->policy->files.read};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (places[i] && matcher->starts & kinds_of_folder(rules, places[i]))
            list_add_unique(folders, places[i]);
    for (size_t list = 0; list < COUNT_OF(shares); list++)
        for (size_t i = 0; i < shares[list]->count; i++)
            if (matcher->starts & kinds_of_folder(rules, shares[list]->items[i].text))
                list_add_unique(folders, shares[list]->items[i].text);
}

static bool is_gits_own(const char *path) {
    for (const char *const *own = files_gits_own; *own; own++)
        if (text_ends_with(path, *own))
            return true;
    return false;
}

// Renaming the folder above such a path to .git would make it git's own.
static bool has_gits_name(const char *path) {
    AUTO_FREE char *moved = string_format("/.git/%s", path_name(path));
    return is_gits_own(moved);
}

// A layer's name is stored once, so comparing the pointers is enough.
bool files_in_one_list(const FileMatcher *first, const FileMatcher *second) {
    return first->list == second->list && first->redacts == second->redacts &&
           first->rule->layer.name == second->rule->layer.name;
}

int files_track_of(const FileMatcher *matcher) {
    return matcher->rule->layer.kind == LAYER_CEILING ? TRACK_CEILING : TRACK_CALLER;
}

// Within one list of one layer the last pattern that matches decides. Between layers, any one is enough.
static void find_matches(const FileRules *rules, const FileCursor *cursor, const char *path, bool is_folder,
                         const FileMatcher *found[LIST_COUNT][TRACK_COUNT]) {
    const FileMatcher *decided = NULL;
    for (size_t i = rules->count; i-- > 0;) {
        const FileMatcher *matcher = &rules->matchers[i];
        if (!pattern_accepts(&matcher->pattern, cursor->states[i], is_folder))
            continue;
        if (matcher->any_depth && is_gits_own(path))
            continue;
        if (decided && files_in_one_list(decided, matcher))
            continue;
        decided = matcher;
        const FileMatcher **slot = &found[matcher->list][files_track_of(matcher)];
        if (!matcher->pattern.negated && !*slot)
            *slot = matcher;
    }
}

// Sets the verdict of a cursor that still holds what it inherited from the folder above.
static void decide(const FileRules *rules, FileCursor *cursor, const char *path, bool is_folder) {
    const FileMatcher *found[LIST_COUNT][TRACK_COUNT] = {0};
    find_matches(rules, cursor, path, is_folder, found);
    FileVerdict *verdict = &cursor->verdict;
    *verdict = (FileVerdict){.protected = verdict->protected};
    for (int track = 0; track < TRACK_COUNT; track++) {
        const FileMatcher *inherited = cursor->hide[track];
        if (!inherited || (inherited->redacts && found[LIST_HIDE][track]))
            cursor->hide[track] = found[LIST_HIDE][track];
        if (!cursor->show[track] && !cursor->sealed[track])
            cursor->show[track] = found[LIST_SHOW][track];
        if (found[LIST_PROTECT][track])
            verdict->protected = found[LIST_PROTECT][track]->rule;
        if (cursor->hide[track] && cursor->show[track]) {
            verdict->shown = cursor->show[track]->rule;
        } else if (cursor->hide[track]) {
            // No folder has a stand-in.
            bool redacts = cursor->hide[track]->redacts && !inherited && !is_folder;
            bool is_hidden_already = verdict->hidden && !verdict->redacted;
            if (!redacts || !is_hidden_already)
                verdict->hidden = cursor->hide[track]->rule;
            verdict->redacted = redacts && !is_hidden_already;
            verdict->movable = cursor->hide[track]->any_depth && !rules->has_exceptions && !has_gits_name(path);
        }
    }
}

// For a cursor at a folder: starts the patterns that are relative to it, and works out what could match below it.
static void look_below(const FileRules *rules, FileCursor *cursor, const char *path) {
    unsigned kinds = kinds_of_folder(rules, path);
    bool is_above_home = rules->places.home && path_below(rules->places.home, path);
    bool show_leads_in[TRACK_COUNT] = {0};
    for (size_t i = 0; i < rules->count; i++) {
        const FileMatcher *matcher = &rules->matchers[i];
        if (matcher->starts & kinds)
            cursor->states[i] |= pattern_start(&matcher->pattern);
        bool starts_below = is_above_home && matcher->starts & AT_HOME;
        bool can_match_below = starts_below || pattern_continues(&matcher->pattern, cursor->states[i]);
        if (matcher->pattern.negated || !can_match_below)
            continue;
        int track = files_track_of(matcher);
        if (matcher->list == LIST_HIDE && !cursor->show[track])
            cursor->hides_below = true;
        if (matcher->list == LIST_PROTECT && !cursor->verdict.protected)
            cursor->protects_below = true;
        if (matcher->any_depth)
            continue;
        if (matcher->list == LIST_SHOW)
            show_leads_in[track] = true;
        else
            cursor->named_below = true;
    }
    bool is_sealed = false;
    for (int track = 0; track < TRACK_COUNT; track++) {
        if (cursor->hide[track] && !cursor->show[track] && !show_leads_in[track])
            cursor->sealed[track] = true;
        is_sealed |= cursor->sealed[track];
    }
    // A hidden folder is masked whole, unless a show leads into it. Then its entries must be judged one by one.
    if (cursor->verdict.hidden) {
        cursor->hides_below = !is_sealed;
        cursor->named_below = !is_sealed;
    }
}

void files_step(const FileRules *rules, const FileCursor *parent, const char *path, bool is_folder, FileCursor *child) {
    PatternState *states = child->states ? child->states : memory_allocate(rules->count + 1, sizeof *states);
    const char *name = path_name(path);
    for (size_t i = 0; i < rules->count && parent->states; i++)
        states[i] = parent->states[i] ? pattern_step(&rules->matchers[i].pattern, parent->states[i], name) : 0;
    *child = *parent;
    child->states = states;
    child->hides_below = false;
    child->protects_below = false;
    child->named_below = false;
    decide(rules, child, path, is_folder);
    if (is_folder)
        look_below(rules, child, path);
}

void files_seek(const FileRules *rules, const char *path, bool is_folder, FileCursor *cursor) {
    files_cursor_free(cursor);
    files_step(rules, cursor, "/", true, cursor);
    // One step for each longer prefix of the path: "/a", "/a/b" and so on.
    AUTO_FREE char *partial = string_copy(path);
    for (size_t end = 1; path[end];) {
        end += 1 + strcspn(path + end + 1, "/");
        partial[end] = '\0';
        files_step(rules, cursor, partial, is_folder || path[end], cursor);
        partial[end] = path[end];
    }
}

void files_cursor_free(FileCursor *cursor) {
    free(cursor->states);
    *cursor = (FileCursor){0};
}

FileVerdict files_judge(const FileRules *rules, const char *path, bool is_folder) {
    AUTO_FILE_CURSOR FileCursor cursor = {0};
    files_seek(rules, path, is_folder, &cursor);
    return cursor.verdict;
}
