// For allowlist.c: the tables of settings, and the rules for one setting at a time.
#pragma once

#include "cli/git/allowlist.h"
#include "lib/base/json.h"

#define AUTO_SETTING_RULES AUTO(setting_rules_free)

// Each json_t is a set of strings.
typedef struct {
    const GitConfigPlace *place;
    bool is_new;             // the repository had no settings before
    bool is_for_worktree;    // the file is a config.worktree, which is read on top of a config that we do not see
    json_t *old_keys;        // every key from before
    json_t *old_sections;    // such as "branch.main", with each remote that a branch named
    json_t *new_sections;    // those that there are now
    json_t *old_remotes;     // by name
    json_t *working_remotes; // those, and the new ones whose address is safe
    json_t *now_keys;
} SettingRules;

SettingRules setting_rules_new(const GitConfigPlace *place, const GitConfig *before, const GitConfig *now);
void setting_rules_free(SettingRules *rules);
// For a setting that was not there before.
bool setting_may_be_added(const SettingRules *rules, const GitSetting *setting);
// For one of the person's that is there no longer.
bool setting_may_be_removed(const SettingRules *rules, const GitSetting *setting);
// Whether an agent may give it any value, so that its place in the file does not matter either.
bool setting_is_free(const char *key);
// The path that a remote's address names on this machine, or NULL if it names none.
const char *git_address_folder(const char *address);
