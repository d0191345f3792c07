#include "cli/snapshot/risk_tree.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/copy.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"

// A path with more steps than these, in all its links, counts as a circle.
enum { MAX_FILE_BYTES = 1 << 20, MAX_LINKS = 40, MAX_STEPS = 2 * TREE_MAX_DEPTH };

RiskTree risk_tree_of_snapshot(const char *project, ObjectStore *store, const Snapshot *snapshot) {
    return (RiskTree){.project = project, .store = store, .snapshot = *snapshot, .loaded = json_object()};
}

RiskTree risk_tree_of_folder(const char *project, int folder) {
    return (RiskTree){.project = project, .folder = folder};
}

void risk_tree_free(RiskTree *tree) {
    for (size_t i = 0; i < json_object_size(tree->loaded); i++)
        listing_free(&tree->listings[i]);
    free(tree->listings);
    json_decref(tree->loaded);
    *tree = (RiskTree){0};
}

static Entry find_entry(RiskTree *tree, const char *path);

static void load_listing(RiskTree *tree, const char *path, Listing *listing) {
    Entry folder = find_entry(tree, path);
    if (!entry_is_folder(&folder) || folder.omitted)
        return;
    if (!listing_load(tree->store, &folder.hash, listing, &(Error){0}))
        listing_free(listing);
}

// Each is loaded once, however many links lead through its folder. The result lasts until the next call.
static const Listing *find_listing(RiskTree *tree, const char *path) {
    const json_t *known = json_object_get(tree->loaded, path);
    if (known)
        return &tree->listings[json_integer_value(known)];
    Listing listing = {0};
    load_listing(tree, path, &listing);
    size_t count = json_object_size(tree->loaded);
    // The array doubles whenever the count is a power of two.
    if ((count & (count - 1)) == 0)
        tree->listings = memory_resize(tree->listings, 2 * count + 1, sizeof *tree->listings);
    tree->listings[count] = listing;
    json_object_set_new_nocheck(tree->loaded, path, json_integer((json_int_t)count));
    return &tree->listings[count];
}

static Entry find_entry(RiskTree *tree, const char *path) {
    Entry top = {0};
    if (strcmp(path, ".") == 0)
        return snapshot_find(tree->store, &tree->snapshot, ".", &top, &(Error){0}) ? top : (Entry){0};
    const char *name = path_name(path);
    AUTO_FREE char *folder = name == path ? string_copy(".") : string_format("%.*s", (int)(name - path - 1), path);
    return *listing_find(find_listing(tree, folder), name);
}

EntryKind risk_tree_kind(RiskTree *tree, const char *path) {
    if (tree->store)
        return find_entry(tree, path).kind;
    struct stat status;
    if (fstatat(tree->folder, path, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return ENTRY_ABSENT;
    return entry_from_status(&status).kind;
}

static bool read_from_folder(int folder, const char *path, EntryKind kind, Buffer *contents) {
    if (kind == ENTRY_LINK) {
        ssize_t length = readlinkat(folder, path, buffer_reserve(contents, PATH_MAX), PATH_MAX);
        buffer_commit(contents, length < 0 ? 0 : (size_t)length);
        return length > 0;
    }
    AUTO_CLOSE int fd = copy_open_below(folder, path);
    if (fd < 0)
        return false;
    return file_read_descriptor(fd, MAX_FILE_BYTES, contents, &(Error){0});
}

bool risk_tree_read(RiskTree *tree, const char *path, Buffer *contents) {
    EntryKind kind = risk_tree_kind(tree, path);
    if (kind != ENTRY_FILE && kind != ENTRY_LINK)
        return false;
    if (!tree->store)
        return read_from_folder(tree->folder, path, kind, contents);
    Entry entry = find_entry(tree, path);
    if (entry.omitted)
        return false;
    return objects_get(tree->store, &entry.hash, MAX_FILE_BYTES, contents, &(Error){0});
}

static void add_by_kind(const char *path, const char *name, EntryKind kind, StringList *folders, StringList *links) {
    if (kind == ENTRY_FOLDER || kind == ENTRY_LINK)
        list_adopt(kind == ENTRY_FOLDER ? folders : links, path_join(path, name));
}

void risk_tree_list(RiskTree *tree, const char *path, StringList *folders, StringList *links) {
    if (tree->store) {
        const Listing *listing = find_listing(tree, path);
        for (size_t i = 0; i < listing->count; i++)
            add_by_kind(path, listing->items[i].name, listing->items[i].entry.kind, folders, links);
        return;
    }
    AUTO_CLOSE int fd = tree_open(tree->folder, path);
    AUTO_LIST StringList names = {0};
    if (fd < 0 || !tree_list_names(fd, &names))
        return;
    RiskTree inner = risk_tree_of_folder(tree->project, fd);
    for (size_t i = 0; i < names.count; i++)
        add_by_kind(path, names.items[i], risk_tree_kind(&inner, names.items[i]), folders, links);
}

typedef struct {
    RiskTree *tree;
    StringList *way;
    char *at; // absolute, so that a link may leave the project and come back by its name
    unsigned links, steps;
} Resolver;

static bool follow(Resolver *resolver, const char *path);

// False if the step leaves the project and the folders above it.
static bool step_into(Resolver *resolver, const char *name) {
    RiskTree *tree = resolver->tree;
    char *next = string_format("%s/%s", strcmp(resolver->at, "/") == 0 ? "" : resolver->at, name);
    free(resolver->at);
    resolver->at = next;
    const char *relative = path_below(next, tree->project);
    if (!relative || !*relative)
        return path_below(tree->project, next) != NULL;
    if (resolver->way)
        list_add(resolver->way, relative);
    if (risk_tree_kind(tree, relative) != ENTRY_LINK)
        return true;
    AUTO_BUFFER Buffer target = {0};
    resolver->links++;
    if (resolver->links > MAX_LINKS || !risk_tree_read(tree, relative, &target))
        return false;
    path_go_up(resolver->at);
    return follow(resolver, buffer_text(&target));
}

static bool follow(Resolver *resolver, const char *path) {
    if (path[0] == '/')
        resolver->at[1] = '\0';
    AUTO_LIST StringList names = {0};
    list_split(&names, path, '/');
    for (size_t i = 0; i < names.count; i++) {
        resolver->steps++;
        if (resolver->steps > MAX_STEPS)
            return false;
        if (strcmp(names.items[i], "..") == 0)
            path_go_up(resolver->at);
        else if (strcmp(names.items[i], ".") != 0 && !step_into(resolver, names.items[i]))
            return false;
    }
    return true;
}

char *risk_tree_resolve(RiskTree *tree, const char *path, StringList *way) {
    Resolver resolver = {.tree = tree, .way = way, .at = string_copy(tree->project)};
    bool is_followed = follow(&resolver, path);
    AUTO_FREE char *end = resolver.at;
    const char *relative = is_followed ? path_below(end, tree->project) : NULL;
    if (!relative)
        return NULL;
    return string_copy(*relative ? relative : ".");
}
