#include "cli/fs/variables.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/fs/agent_paths.h"
#include "lib/base/text.h"
#include "lib/base/wildcard.h"

// What can stand before or after a path in a command line, an option or a list.
#define SEPARATORS " \t\n:;,=|&<>()`'\""

// The names of variables that are lists of places to search, with colons between them.
static const char *const search_paths[] = {"PATH",       "*[!_]PATH", "*LIBRARY_PATH", "*FRAMEWORK_PATH",
                                           "GCONV_PATH", "NODE_PATH", "GEM_PATH",      "*_DIRS",
                                           "PERL5LIB",   "PERLLIB",   "RUBYLIB"};
static const char *const loader_variables[] = {"LD_*", "DYLD_*", "GCONV_PATH", "LOCPATH", "OPENSSL_*"};

// A mention of /tmp, or of a socket there, is harmless. A file there that anyone could have written is not.
static bool is_agents_file(const char *path, Error *why) {
    Writers writers = agent_paths_writers(path, why);
    if (writers == 0 || (writers & WRITER_AGENT))
        return writers != 0;
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    return S_ISREG(status.st_mode) || (S_ISDIR(status.st_mode) && !(status.st_mode & S_ISVTX));
}

// The path in a word such as /a, ~/a, -I/a or -javaagent:/a, or NULL.
static const char *path_in_word(const char *word) {
    if (word[0] == '-')
        return strchr(word, '/');
    return word[0] == '/' || text_starts_with(word, "~/") ? word : NULL;
}

// As a shell would see it, as far as paths go: variables have their values, and quotes and backslashes are gone.
static char *expand(const char *text) {
    static const char name_characters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    AUTO_BUFFER Buffer expanded = {0};
    for (const char *at = text; *at;) {
        if (*at != '$') {
            if (!strchr("\\'\"", *at))
                buffer_append(&expanded, at, 1);
            at++;
            continue;
        }
        bool has_braces = at[1] == '{';
        at += has_braces ? 2 : 1;
        size_t length = strspn(at, name_characters);
        AUTO_FREE char *name = string_format("%.*s", (int)length, at);
        const char *value = getenv(name);
        buffer_append_text(&expanded, value ? value : "");
        at += length;
        if (has_braces && *at == '}')
            at++;
    }
    return string_copy(buffer_text(&expanded));
}

// A separator may also be part of a path, as a blank often is. So each path is tried with one more piece at a time.
static bool starts_with_agents_file(const char *text, Error *why) {
    enum { MAX_PIECES = 8 };
    size_t length = 0;
    for (int pieces = 0; pieces < MAX_PIECES; pieces++) {
        length += strcspn(text + length, SEPARATORS);
        AUTO_FREE char *word = string_format("%.*s", (int)length, text);
        const char *path = path_in_word(word);
        if (!path || strlen(path) >= PATH_MAX)
            return false;
        if (is_agents_file(path, why))
            return true;
        if (!text[length])
            return false;
        length++;
    }
    return false;
}

static bool has_agents_file(const char *text, Error *why) {
    for (const char *at = text + strspn(text, SEPARATORS); *at; at += strspn(at, SEPARATORS)) {
        if (starts_with_agents_file(at, why))
            return true;
        at += strcspn(at, SEPARATORS);
    }
    return false;
}

bool variables_name_agents_file(const char *text, Error *why) {
    if (has_agents_file(text, why))
        return true;
    AUTO_FREE char *expanded = expand(text);
    return strcmp(expanded, text) != 0 && has_agents_file(expanded, why);
}

// NULL if no entry is left.
static char *clean_search_path(const char *value) {
    AUTO_LIST StringList entries = {0};
    list_split(&entries, value, ':');
    AUTO_LIST StringList kept = {0};
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        // The loader takes a semicolon for a colon.
        if (entry[0] == '/' && !strchr(entry, ';') && !agent_could_write(entry, NULL))
            list_add(&kept, entry);
    }
    return kept.count ? list_join(&kept, ":") : NULL;
}

// As in LD_PRELOAD=build/hook.so. A program may change into a project before it starts another.
static bool has_relative_path(const char *value) {
    for (const char *at = value; *at; at += strspn(at, " :")) {
        size_t length = strcspn(at, " :");
        if (at[0] != '/' && memchr(at, '/', length))
            return true;
        at += length;
    }
    return false;
}

static bool is_harmless(const char *name, const char *value) {
    if (wildcard_any_matches(loader_variables, COUNT_OF(loader_variables), name, 0) && has_relative_path(value))
        return false;
    return !variables_name_agents_file(value, &(Error){0});
}

static void add_cleaned(const char *name, const char *value, StringList *clean) {
    if (wildcard_any_matches(search_paths, COUNT_OF(search_paths), name, 0)) {
        AUTO_FREE char *entries = clean_search_path(value);
        if (entries)
            list_adopt(clean, string_format("%s=%s", name, entries));
    } else if (is_harmless(name, value)) {
        list_adopt(clean, string_format("%s=%s", name, value));
    }
}

static void copy_environment(const char *const *environment, bool only_for_loader, StringList *clean) {
    for (const char *const *variable = environment; *variable; variable++) {
        const char *equals = strchr(*variable, '=');
        if (!equals)
            continue;
        AUTO_FREE char *name = string_format("%.*s", (int)(equals - *variable), *variable);
        if (only_for_loader && !wildcard_any_matches(loader_variables, COUNT_OF(loader_variables), name, 0))
            list_add(clean, *variable);
        else
            add_cleaned(name, equals + 1, clean);
    }
}

void variables_clean(const char *const *environment, StringList *clean) {
    copy_environment(environment, false, clean);
}

void variables_clean_for_loader(const char *const *environment, StringList *clean) {
    copy_environment(environment, true, clean);
}
