#include "cli/git/stored.h"

#include <fnmatch.h>
#include <string.h>

#include "cli/git/config.h"
#include "cli/git/entries.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define HEX "0123456789abcdef"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

static bool is_made_of(const char *text, const char *characters) {
    return text[strspn(text, characters)] == '\0';
}

static bool is_one_of(const char *const *patterns, const char *text) {
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

// For any other name git runs a program called git-merge-NAME.
static bool is_strategy(const char *text) {
    static const char *const built_in[] = {"ort", "recursive", "resolve", "octopus", "ours", "subtree", "", NULL};
    return is_one_of(built_in, text);
}

// The built-in strategies take no option that names a file to write or a program.
static bool are_strategy_options(const char *text) {
    return is_made_of(text, WORD " =%./'\"");
}

// A key's ID or an address. With a path, SSH signing would use that file.
static bool is_signing_key(const char *text) {
    return text[0] != '-' && is_made_of(text, WORD " .@<>+!");
}

static bool is_signing_option(const char *text) {
    return !text[0] || (text_starts_with(text, "-S") && is_signing_key(text + strlen("-S")));
}

static bool is_object_id(const char *text) {
    return is_made_of(text, HEX);
}

// Git passes it to `git checkout`.
static bool is_no_option(const char *text) {
    return text[strspn(text, " \t\r\n")] != '-';
}

static bool are_bisect_terms(const char *text) {
    return is_made_of(text, WORD "\n") && text[0] != '-' && !strstr(text, "\n-");
}

// Splits words in single quotes, as git writes them for a shell. False for anything else, and for a word that itself
// holds a quote.
static bool split_quoted(const char *text, StringList *words) {
    for (text += strspn(text, " "); *text; text += strspn(text, " ")) {
        const char *end = *text == '\'' ? strchr(text + 1, '\'') : NULL;
        if (!end || (end[1] && end[1] != ' '))
            return false;
        list_adopt(words, string_format("%.*s", (int)(end - text - 1), text + 1));
        text = end + 1;
    }
    return true;
}

// Git puts them after "--", so they are only paths.
static bool are_bisect_paths(const char *text) {
    AUTO_LIST StringList words = {0};
    return split_quoted(text, &words);
}

// `git apply` also has options with which it writes outside the work tree.
static bool are_apply_options(const char *text) {
    static const char *const known[] = {
        "--whitespace=*", "--ignore-whitespace", "--ignore-space-change", "-C[0-9]*", "-p[0-9]*",
        "--reject",       "--exclude=*",         "--include=*",           NULL};
    AUTO_LIST StringList words = {0};
    if (!split_quoted(text, &words))
        return false;
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        bool is_folder = text_starts_with(word, "--directory=") && git_path_is_plain(word + strlen("--directory="));
        if (!is_folder && !is_one_of(known, word))
            return false;
    }
    return true;
}

static bool is_sequencer_option(const GitSetting *setting) {
    const char *value = setting->value ? setting->value : "";
    if (strcmp(setting->key, "options.strategy") == 0)
        return is_strategy(value);
    if (strcmp(setting->key, "options.strategy-option") == 0)
        return are_strategy_options(value);
    if (strcmp(setting->key, "options.gpg-sign") == 0)
        return is_signing_key(value);
    // The others are switches, a number and a mode of cleaning up.
    return text_starts_with(setting->key, "options.") && is_made_of(value, WORD);
}

static bool are_sequencer_options(const char *text) {
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (!git_config_parse(&(Buffer){.data = (char *)text, .length = strlen(text)}, &config))
        return false;
    for (size_t i = 0; i < config.count; i++)
        if (!is_sequencer_option(&config.items[i]))
            return false;
    return true;
}

// Git opens each table that is listed, and deletes it when it has merged it into another.
static bool are_table_names(const char *text) {
    return is_made_of(text, WORD ".\n");
}

// Each record is a conflict's ID, a tab, a path and a NUL. Rerere reads and writes the file at that path.
static bool are_rerere_records(const Buffer *text, StringList *paths) {
    for (size_t at = 0; at < text->length; at += strlen(text->data + at) + 1) {
        const char *path = text->data + at + strspn(text->data + at, HEX ".");
        if (*path != '\t' || !git_path_is_plain(path + 1))
            return false;
        list_add(paths, path + 1);
    }
    return true;
}

// Each ref has three lines: its name and two IDs. Outside refs/, a name could lead through a link.
static bool are_refs_to_update(const char *text) {
    AUTO_LIST StringList lines = {0};
    list_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (!is_object_id(lines.items[i]) && !text_starts_with(lines.items[i], "refs/"))
            return false;
    return true;
}

// Each function gets the text without its last line break.
static const struct {
    const char *name;
    bool (*is_safe)(const char *text);
} checks[] = {
    {"strategy", is_strategy},        {"strategy_opts", are_strategy_options}, {"gpg_sign_opt", is_signing_option},
    {"autostash", is_object_id},      {"apply-opt", are_apply_options},        {"opts", are_sequencer_options},
    {"BISECT_START", is_no_option},   {"BISECT_NAMES", are_bisect_paths},      {"BISECT_TERMS", are_bisect_terms},
    {"tables.list", are_table_names}, {"update-refs", are_refs_to_update},
};

bool git_stored_is_safe(const char *inner, const Buffer *text, StringList *paths) {
    if (strcmp(inner, "MERGE_RR") == 0)
        return are_rerere_records(text, paths);
    if (strlen(buffer_text(text)) != text->length)
        return false;
    AUTO_FREE char *trimmed = string_copy(buffer_text(text));
    if (text_ends_with(trimmed, "\n"))
        trimmed[text->length - 1] = '\0';
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        if (strcmp(path_name(inner), checks[i].name) == 0)
            return checks[i].is_safe(trimmed);
    return false;
}

bool git_stored_is_todo(const char *inner) {
    return strcmp(path_name(inner), "git-rebase-todo") == 0 || strcmp(inner, "sequencer/todo") == 0;
}

static bool is_safe_step(const char *line) {
    static const char *const commands[] = {"pick",   "revert", "edit",         "reword", "fixup",
                                           "squash", "break",  "label",        "reset",  "merge",
                                           "noop",   "drop",   "[perfsbltmd]", "",       NULL};
    line += strspn(line, " \t");
    // A comment. The person may have chosen another character for those, but no command starts with one of these.
    if (line[0] && strchr("#;@!$%^&|:", line[0]))
        return true;
    AUTO_FREE char *command = string_format("%.*s", (int)strcspn(line, " \t\r"), line);
    // Outside refs/, the name could lead through a link.
    const char *argument = line + strlen(command) + strspn(line + strlen(command), " \t");
    if (strcmp(command, "update-ref") == 0 || strcmp(command, "u") == 0)
        return text_starts_with(argument, "refs/");
    return is_one_of(commands, command) && (command[0] || is_made_of(line, "\r"));
}

size_t git_todo_filter(const Buffer *before, const Buffer *now, Buffer *kept) {
    AUTO_LIST StringList old_lines = {0};
    list_split(&old_lines, buffer_text(before), '\n');
    AUTO_JSON *old = json_object();
    for (size_t i = 0; i < old_lines.count; i++)
        json_object_set_new_nocheck(old, old_lines.items[i], json_true());
    // Git stops at a NUL, and so does this. What follows it is left out all the same.
    size_t left_out = strlen(buffer_text(now)) != now->length;
    for (const char *at = buffer_text(now); *at;) {
        size_t length = strcspn(at, "\n");
        AUTO_FREE char *line = string_format("%.*s", (int)length, at);
        length += at[length] == '\n';
        if (is_safe_step(line) || json_object_get(old, line))
            buffer_append(kept, at, length);
        else
            left_out++;
        at += length;
    }
    return left_out;
}

// Moves past `expected` if the text starts with it.
static bool skip(const char **text, const char *expected) {
    if (!text_starts_with(*text, expected))
        return false;
    *text += strlen(expected);
    return true;
}

bool git_hook_is_lfs(const char *name, const Buffer *text) {
    static const char *const names[] = {"pre-push", "post-checkout", "post-commit", "post-merge", NULL};
    const char *at = buffer_text(text);
    if (!is_one_of(names, name) || strlen(at) != text->length)
        return false;
    if (!skip(&at, "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { "))
        return false;
    // The message for a missing git-lfs differs between versions. It must be one string in which nothing expands.
    if (!skip(&at, "printf >&2 \"\\n%s\\n\\n\" \"") && !skip(&at, "echo >&2 \""))
        return false;
    do
        at += strspn(at, WORD " .,;:'/()");
    while (skip(&at, "\\n"));
    AUTO_FREE char *rest = string_format("\"; exit 2; }\ngit lfs %s \"$@\"\n", name);
    return strcmp(at, rest) == 0;
}
