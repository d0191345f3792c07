#include "cli/git_bridge/ssh_words.h"

#include <stdlib.h>
#include <string.h>

// Git puts the path in single quotes, and git-lfs does not.
static char *unquote(const char *path) {
    size_t length = strlen(path);
    if (length >= 2 && path[0] == '\'' && path[length - 1] == '\'')
        return string_format("%.*s", (int)length - 2, path + 1);
    return string_copy(path);
}

static bool parse_command(const char *command, SshWords *parsed) {
    AUTO_LIST StringList words = {0};
    list_split(&words, command, ' ');
    for (GitService service = 0; service < GIT_SERVICE_COUNT; service++) {
        const GitServiceName *name = &git_service_names[service];
        if (words.count != (name->operation ? 3U : 2U) || strcmp(words.items[0], name->program) != 0)
            continue;
        if (name->operation && strcmp(words.items[2], name->operation) != 0)
            continue;
        parsed->service = service;
        parsed->path = unquote(words.items[1]);
        return true;
    }
    return false;
}

bool ssh_words_parse(const StringList *words, SshWords *parsed) {
    if (words->count < 2)
        return false;
    // The options come first, and the login and the command last.
    size_t options = words->count - 2;
    *parsed = (SshWords){.login = words->items[options], .port = ""};
    for (size_t i = 0; i + 1 < options; i++)
        if (strcmp(words->items[i], "-p") == 0)
            parsed->port = words->items[i + 1];
    return parse_command(words->items[options + 1], parsed);
}

void ssh_words_free(SshWords *parsed) {
    free(parsed->path);
}
