#include "lib/policy/repository.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/policy/url_path.h"

void secret_list_repositories(const Secret *secret, const BaseUrl *url, StringList *paths) {
    if (text_ends_with(url->path, ".git"))
        list_add(paths, url->path);
    for (size_t i = 0; i < secret->repositories.count; i++)
        list_adopt(paths, string_format("%s/%s", url->path, secret->repositories.items[i].text));
}

bool repository_takes_request(const char *repository, const char *method, const char *path) {
    static const char *const requests[] = {
        "GET /info/refs",      "POST /git-upload-pack", "POST /git-receive-pack",      "POST /info/lfs/objects/batch",
        "GET /info/lfs/locks", "POST /info/lfs/locks",  "POST /info/lfs/locks/verify", "POST /info/lfs/locks/*/unlock"};
    size_t length = strlen(repository);
    if (text_ends_with(repository, ".git"))
        length -= strlen(".git");
    if (strncmp(path, repository, length) != 0)
        return false;
    path += length;
    if (text_starts_with(path, ".git"))
        path += strlen(".git");
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (url_path_matches_rule(requests[i], method, path))
            return true;
    return false;
}
