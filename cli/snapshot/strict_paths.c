// Looking at one path in the three snapshots.
#include "cli/snapshot/strict_parts.h"
#include "lib/base/path.h"

static bool load(ObjectStore *store, const Entry *folder, Listing *listing, Error *error) {
    if (!entry_is_folder(folder))
        return true;
    return listing_load(store, &folder->hash, listing, error);
}

bool children_load(ObjectStore *store, const Versions *folder, Children *children, Error *error) {
    if (!load(store, &folder->before, &children->before, error))
        return false;
    if (!load(store, &folder->after, &children->after, error))
        return false;
    if (!load(store, &folder->now, &children->now, error))
        return false;
    for (size_t i = 0; i < children->after.count; i++)
        list_add(&children->names, children->after.items[i].name);
    for (size_t i = 0; i < children->before.count; i++)
        if (!listing_find(&children->after, children->before.items[i].name)->kind)
            list_add(&children->names, children->before.items[i].name);
    list_sort(&children->names);
    return true;
}

Versions children_find(const Children *children, const char *name) {
    return (Versions){*listing_find(&children->before, name), *listing_find(&children->after, name),
                      *listing_find(&children->now, name)};
}

void children_free(Children *children) {
    listing_free(&children->before);
    listing_free(&children->after);
    listing_free(&children->now);
    list_free(&children->names);
}

bool versions_find(ObjectStore *store, const Versions *folder, const char *path, Versions *found, Error *error) {
    if (!git_copy_find(store, &folder->before, path, &found->before, error))
        return false;
    if (!git_copy_find(store, &folder->after, path, &found->after, error))
        return false;
    return git_copy_find(store, &folder->now, path, &found->now, error);
}

bool versions_may_differ(const Versions *versions) {
    const Entry *before = &versions->before, *after = &versions->after;
    if (before->kind != after->kind)
        return true;
    if (!entry_is_folder(before) && (before->omitted || after->omitted))
        return !entry_same(before, after);
    return !hash_equal(&before->hash, &after->hash);
}

// A folder's hash also covers the times of its files.
bool versions_differ(ObjectStore *store, const Versions *versions) {
    if (!versions_may_differ(versions))
        return false;
    if (!entry_is_folder(&versions->before) || !entry_is_folder(&versions->after))
        return true;
    AUTO(children_free) Children children = {0};
    if (!children_load(store, &(Versions){versions->before, versions->after}, &children, &(Error){0}))
        return true;
    for (size_t i = 0; i < children.names.count; i++) {
        Versions child = children_find(&children, children.names.items[i]);
        if (versions_differ(store, &child))
            return true;
    }
    return false;
}

char *strict_join(const char *folder, const char *path) {
    return strcmp(path, ".") == 0 ? string_copy(folder) : path_join(folder, path);
}
