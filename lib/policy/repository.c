#include "lib/policy/repository.h"

#include "lib/base/text.h"

void secret_list_repositories(const Secret *secret, const BaseUrl *url, StringList *paths) {
    if (text_ends_with(url->path, ".git"))
        list_add(paths, url->path);
    for (size_t i = 0; i < secret->repositories.count; i++)
        list_adopt(paths, string_format("%s/%s", url->path, secret->repositories.items[i].text));
}
