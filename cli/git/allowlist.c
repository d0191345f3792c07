// Compares two versions of a configuration file, and mends the later. safe_settings.c has the rules for each setting.
#include "cli/git/allowlist.h"

#include <stdlib.h>
#include <string.h>

#include "cli/git/safe_settings.h"
#include "lib/base/text.h"

#define NO_MATCH SIZE_MAX

// One version of the file.
typedef struct {
    const Buffer *text;
    GitConfig config;
    size_t *match;   // for each setting, the index of the same one in the other version, or NO_MATCH
    bool *is_unsafe; // for each, whether its coming, going or moving is unsafe
} Side;

static void side_free(Side *side) {
    git_config_free(&side->config);
    free(side->match);
    free(side->is_unsafe);
}

static bool side_parse(const Buffer *text, Side *side) {
    side->text = text;
    bool is_valid = git_config_parse(text, &side->config);
    side->match = memory_allocate(side->config.count + 1, sizeof *side->match);
    side->is_unsafe = memory_allocate(side->config.count + 1, sizeof *side->is_unsafe);
    for (size_t i = 0; i < side->config.count; i++)
        side->match[i] = NO_MATCH;
    return is_valid;
}

// One string for a key and its value. No key holds a line break, so two settings never share one.
static char *setting_to_text(const GitSetting *setting) {
    return string_format("%s%s%s", setting->key, setting->value ? "\n" : "", setting->value ? setting->value : "");
}

// Each old setting matches once. The last value of a key wins, so to repeat an old one is a change.
static void match_settings(Side *old, Side *new) {
    AUTO_JSON *unmatched = json_object(); // for each text, its indexes in the old version, the first last
    for (size_t i = old->config.count; i-- > 0;) {
        AUTO_FREE char *text = setting_to_text(&old->config.items[i]);
        if (!json_object_get(unmatched, text))
            json_object_set_new_nocheck(unmatched, text, json_array());
        json_array_append_new(json_object_get(unmatched, text), json_integer((json_int_t)i));
    }
    for (size_t i = 0; i < new->config.count; i++) {
        AUTO_FREE char *text = setting_to_text(&new->config.items[i]);
        json_t *indexes = json_object_get(unmatched, text);
        size_t count = json_array_size(indexes);
        if (count == 0)
            continue;
        new->match[i] = (size_t)json_integer_value(json_array_get(indexes, count - 1));
        old->match[new->match[i]] = i;
        json_array_remove(indexes, count - 1);
    }
}

static bool is_include(const char *key) {
    return text_starts_with(key, "include.") || text_starts_with(key, "includeif.");
}

// The settings whose order among themselves matters. Git moves the sections of branches and remotes about, and there
// only a key's own values bear on each other. Elsewhere a section's keys do, as with credential.URL.helper.
static char *order_group_of(const char *key) {
    if (text_starts_with(key, "remote.") || text_starts_with(key, "branch.") || text_starts_with(key, "submodule."))
        return string_copy(key);
    return string_format("%.*s", (int)strcspn(key, "."), key);
}

// Marks each of the person's settings that now comes before one that it followed. An include can hold any key, so
// nothing may pass one.
static void find_moved(Side *old, const Side *new) {
    AUTO_JSON *latest = json_object(); // for each group, one more than the highest new index so far
    size_t after_include = 0, after_any = 0;
    for (size_t i = 0; i < old->config.count; i++) {
        const char *key = old->config.items[i].key;
        size_t index = old->match[i];
        if (index == NO_MATCH || setting_is_free(key))
            continue;
        AUTO_FREE char *group = order_group_of(key);
        size_t after_group = (size_t)json_integer_at(latest, group);
        if (index < after_group || index < (is_include(key) ? after_any : after_include)) {
            old->is_unsafe[i] = true;
            continue;
        }
        json_object_set_new_nocheck(latest, group, json_integer((json_int_t)index + 1));
        if (index >= after_any)
            after_any = index + 1;
        if (is_include(key))
            after_include = index + 1;
    }
}

static void find_added_and_removed(const GitConfigPlace *place, Side *old, Side *new) {
    AUTO_SETTING_RULES SettingRules rules = setting_rules_new(place, &old->config, &new->config);
    AUTO_JSON *unsafe_keys = json_object();
    for (size_t i = 0; i < new->config.count; i++) {
        new->is_unsafe[i] = new->match[i] == NO_MATCH && !setting_may_be_added(&rules, &new->config.items[i]);
        if (new->is_unsafe[i])
            json_object_set_new_nocheck(unsafe_keys, new->config.items[i].key, json_true());
    }
    for (size_t i = 0; i < old->config.count; i++) {
        const GitSetting *setting = &old->config.items[i];
        // A value that an unsafe one replaced comes back too.
        if (old->match[i] == NO_MATCH)
            old->is_unsafe[i] = json_object_get(unsafe_keys, setting->key) || !setting_may_be_removed(&rules, setting);
    }
}

// Appends the side's text, without the settings that are marked in `is_cut`.
static void cut_out(const Side *side, const bool *is_cut, Buffer *mended) {
    const char *text = buffer_text(side->text);
    size_t from = 0;
    for (size_t i = 0; i < side->config.count; i++) {
        if (!is_cut[i])
            continue;
        size_t to = side->config.items[i].start;
        while (to > from && strchr(" \t", text[to - 1]))
            to--;
        buffer_append(mended, text + from, to - from);
        // It may have stood on its section's line.
        if (to > 0 && text[to - 1] != '\n')
            buffer_append_text(mended, "\n");
        from = side->config.items[i].end;
    }
    buffer_append(mended, text + from, side->text->length - from);
}

// Makes the safe changes to the old text, in which the person's settings have their order.
static void redo_safe_changes(const Side *old, const Side *new, Buffer *mended) {
    AUTO_FREE bool *is_cut = memory_allocate(old->config.count + 1, sizeof *is_cut);
    for (size_t i = 0; i < old->config.count; i++)
        is_cut[i] = old->match[i] == NO_MATCH && !old->is_unsafe[i];
    cut_out(old, is_cut, mended);
    bool has_break = false;
    for (size_t i = 0; i < new->config.count; i++) {
        if (new->match[i] != NO_MATCH || new->is_unsafe[i])
            continue;
        // Two line breaks, since the last line may lack its own and end with a backslash, which swallows one.
        if (!has_break)
            buffer_append_text(mended, "\n\n");
        has_break = true;
        git_config_append(mended, new->config.items[i].key, new->config.items[i].value);
    }
}

// Adds the side's unsafe settings to `unsafe`, but for those whose key is in `told`. Returns how many the side has.
static size_t collect(const Side *side, bool is_old, json_t *told, GitConfig *unsafe) {
    size_t count = 0;
    for (size_t i = 0; i < side->config.count; i++) {
        const GitSetting *setting = &side->config.items[i];
        count += side->is_unsafe[i];
        if (!side->is_unsafe[i] || (is_old && json_object_get(told, setting->key)))
            continue;
        json_object_set_new_nocheck(told, setting->key, json_true());
        unsafe->items[unsafe->count++] = (GitSetting){
            .key = string_copy(setting->key),
            .value = setting->value ? string_copy(setting->value) : NULL,
            .start = is_old ? 0 : setting->start,
            .end = is_old ? 0 : setting->end,
        };
    }
    return count;
}

bool git_setting_was_removed(const GitSetting *setting) {
    return setting->end == 0;
}

bool git_config_judge_at(const GitConfigPlace *place, const Buffer *before, const Buffer *now, GitConfig *unsafe,
                         Buffer *mended) {
    AUTO(side_free) Side old = {0};
    AUTO(side_free) Side new = {0};
    side_parse(before, &old);
    if (!side_parse(now, &new))
        return false;
    match_settings(&old, &new);
    find_added_and_removed(place, &old, &new);
    find_moved(&old, &new);
    AUTO_JSON *told = json_object();
    unsafe->items = memory_allocate(old.config.count + new.config.count + 1, sizeof *unsafe->items);
    size_t added = collect(&new, false, told, unsafe);
    size_t lost = collect(&old, true, told, unsafe);
    if (lost)
        redo_safe_changes(&old, &new, mended);
    else if (added)
        cut_out(&new, new.is_unsafe, mended);
    return true;
}

bool git_config_judge(const char *path, const Buffer *before, const Buffer *now, GitConfig *unsafe, Buffer *mended) {
    return git_config_judge_at(&(GitConfigPlace){.path = path}, before, now, unsafe, mended);
}

bool git_config_is_harmless(const char *path, const Buffer *before, const Buffer *now) {
    AUTO_GIT_CONFIG GitConfig unsafe = {0};
    AUTO_BUFFER Buffer mended = {0};
    if (!git_config_judge(path, before, now, &unsafe, &mended))
        return false;
    return unsafe.count == 0;
}
