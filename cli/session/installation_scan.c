#include "cli/session/installation_scan.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

enum {
    MAX_FOLDER_ENTRIES = 5000,
    // For the folders of one root that have no known name, and must be looked through.
    MAX_UNKNOWN_ENTRIES = 2000,
    MAX_DEPTH = 8,
};

// Each of these is a list of patterns with blanks between them.
#define COMPILED "*.so *.so.[0-9]* *.dylib *.bundle *.a *.o *.jar *.dll *.node *.wasm *.rlib"
#define SOURCES                                                                                                        \
    "*.sh *.bash *.zsh *.fish *.py *.rb *.pl *.pm *.js *.cjs *.mjs *.php *.lua *.tcl *.awk *.vim *.el *.h *.hh *.hpp " \
    "*.inc *.pc *.la *.cmake *.m4"
// What a virtual environment keeps beside its programs.
#define ACTIVATION "activate activate.*"
// In lib, libexec, include and share: the folders of languages and of common libraries.
#define LANGUAGES                                                                                                      \
    "node node_modules python python[23]* pypy[23]* site-packages perl perl5 ruby gcc gcc-[0-9]* clang c++ go jvm "    \
    "java R erlang elixir lua ocaml ghc-[0-9]* rustlib zig php tcl[0-9]* tk[0-9]* cmake cmake-[0-9]* pkgconfig "       \
    "aclocal *-linux-gnu* *-linux-musl* ossl-modules engines-[0-9]* postgresql git-core locale terminfo zoneinfo man " \
    "info bash-completion nbconvert"
#define LIBRARY_FOLDERS "lib lib32 lib64 libexec include"
// These hold nothing but code, even if closed: `pip install --user` closes its folders, and people change their umask.
#define CODE_FOLDERS "python[23]* site-packages node_modules shims versions toolchains"
// At the top of one of a version manager's runtimes.
#define RUNTIME_ENTRIES "bin sbin share envs pyvenv.cfg conda-meta ssl src pkg VERSION go.env " LIBRARY_FOLDERS
// A source file may hold only secrets. Even one that is open to others is not shown under such a name.
#define CREDENTIALS "*credential* *secret* *token* *passw* *key *keys.* *key.* env.* *[-_.]env.* id_*"

typedef struct {
    const StringList *others;
    const char *program_folder;
    StringList programs; // the names there, once they have been needed
    size_t unknown_entries;
} Scan;

// One folder that is being judged.
typedef struct {
    int fd;
    Role role;
    const char *names;
    int depth;
    bool has_open_entry;
} Folder;

static bool matches(const char *patterns, const char *name, int flags) {
    for (const char *at = patterns; at && *at; at += strspn(at, " ")) {
        char pattern[64] = "";
        size_t length = strcspn(at, " ");
        memcpy(pattern, at, length < sizeof pattern ? length : sizeof pattern - 1);
        if (fnmatch(pattern, name, flags | FNM_PERIOD) == 0)
            return true;
        at += length;
    }
    return false;
}

static bool is_open(const struct stat *status) {
    mode_t needed = S_ISDIR(status->st_mode) || (status->st_mode & S_IXUSR) ? S_IROTH | S_IXOTH : S_IROTH;
    return (status->st_mode & needed) == needed;
}

// A script, an ELF file, or a Mach-O file for one processor or several.
static bool starts_as_program(int folder, const char *name) {
    static const char *const starts[] = {"#!", "\177ELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"};
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    char start[5] = "";
    if (fd < 0 || read(fd, start, sizeof start - 1) < 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(start, starts[i]))
            return true;
    return false;
}

// After `chmod -R 700`, notes and keys can be run too, so the mode is not enough.
static bool is_program(int folder, const char *name, const struct stat *status) {
    if (!S_ISREG(status->st_mode) || !(status->st_mode & S_IXUSR))
        return false;
    // A shell runs a script that has no "#!". This also spares most files from being opened.
    const char *last = path_name(name);
    bool has_programs_name = !strchr(last, '.') && !matches(CREDENTIALS, last, FNM_CASEFOLD);
    return (is_open(status) && has_programs_name) || starts_as_program(folder, name);
}

// "tool", "tool-2" and "tool3.1" go together.
static bool extends(const char *longer, const char *shorter) {
    size_t length = strlen(shorter);
    return strncmp(longer, shorter, length) == 0 && strchr("-.0123456789", longer[length]);
}

static bool is_named_for_program(Scan *scan, const char *name) {
    if (!scan->program_folder)
        return false;
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, scan->program_folder);
    if (scan->programs.count == 0 && !tree_list_names(fd, &scan->programs))
        return false;
    for (size_t i = 0; i < scan->programs.count; i++) {
        const char *program = scan->programs.items[i];
        if (!extends(name, program) && !extends(program, name))
            continue;
        struct stat status;
        if (fstatat(fd, program, &status, 0) == 0 && S_ISREG(status.st_mode) && (status.st_mode & S_IXUSR))
            return true;
    }
    return false;
}

static bool is_closed_on_purpose(const Folder *folder, const struct stat *status) {
    return folder->has_open_entry && !(status->st_mode & S_IROTH);
}

static bool shows_file(const Folder *folder, const char *name, const struct stat *status) {
    if (!S_ISREG(status->st_mode) || folder->role == ROLE_NONE)
        return false;
    bool takes_programs = folder->role == ROLE_PROGRAMS || folder->role == ROLE_LIBRARIES ||
                          folder->role == ROLE_LISTED || folder->role == ROLE_WHOLE;
    if (takes_programs && is_program(folder->fd, name, status))
        return true;
    // A runtime's own settings are listed by their whole names, so their modes need not be asked.
    if (folder->role == ROLE_VENV)
        return strcmp(name, "pyvenv.cfg") == 0;
    if (folder->role == ROLE_LISTED)
        return matches(folder->names, name, 0);
    if (is_closed_on_purpose(folder, status))
        return false;
    bool is_source = matches(SOURCES, name, 0) && !matches(CREDENTIALS, name, FNM_CASEFOLD);
    switch (folder->role) {
    case ROLE_PROGRAMS:
        // Beside a script, a closed source file is as likely to be its settings as its library.
        return matches(COMPILED " " ACTIVATION, name, 0) || (is_source && (status->st_mode & S_IROTH));
    case ROLE_LIBRARIES:
        return matches(COMPILED, name, 0) || is_source;
    default:
        return folder->role == ROLE_WHOLE;
    }
}

static Role role_in_libraries(Scan *scan, const Folder *folder, const char *name) {
    if (matches(LANGUAGES, name, 0))
        return ROLE_WHOLE;
    // A repository is somebody's work.
    AUTO_FREE char *repository = path_join(name, ".git");
    if (name[0] == '.' || faccessat(folder->fd, repository, F_OK, 0) == 0)
        return ROLE_NONE;
    if (is_named_for_program(scan, name))
        return ROLE_OWN;
    return folder->role == ROLE_LIBRARIES ? ROLE_LIBRARIES : ROLE_NONE;
}

static Role role_of_subfolder(Scan *scan, const Folder *folder, const char *name, const struct stat *status) {
    if (folder->depth == MAX_DEPTH)
        return ROLE_NONE;
    if (is_closed_on_purpose(folder, status) && !matches(CODE_FOLDERS, name, 0))
        return ROLE_NONE;
    switch (folder->role) {
    case ROLE_PROGRAMS:
        if (strcmp(name, "node_modules") == 0)
            return ROLE_WHOLE;
        return matches(LIBRARY_FOLDERS, name, 0) ? ROLE_LIBRARIES : ROLE_NONE;
    case ROLE_LIBRARIES:
    case ROLE_DATA:
        return role_in_libraries(scan, folder, name);
    case ROLE_VENV:
        if (matches(LIBRARY_FOLDERS, name, 0))
            return ROLE_LIBRARIES;
        // pip checks editable packages out there. But if an agent could have made this look like a virtual environment,
        // it may be the person's own work.
        if (strcmp(name, "src") == 0)
            return scan->program_folder ? ROLE_LIBRARIES : ROLE_NONE;
        if (strcmp(name, "share") == 0)
            return ROLE_DATA;
        return strcmp(name, "bin") == 0 ? ROLE_PROGRAMS : ROLE_NONE;
    case ROLE_LISTED:
        if (!matches(folder->names, name, 0))
            return ROLE_NONE;
        return matches("versions toolchains envs", name, 0) ? ROLE_VERSIONS : ROLE_WHOLE;
    case ROLE_VERSIONS:
        return ROLE_LISTED;
    default:
        return folder->role;
    }
}

static bool needs_link(const Folder *folder, const char *name) {
    if (folder->role == ROLE_VENV)
        return matches(LIBRARY_FOLDERS, name, 0);
    if (folder->role == ROLE_DATA)
        return matches(LANGUAGES, name, 0);
    return folder->role != ROLE_NONE;
}

static bool leads_to_other(const Scan *scan, const char *path) {
    for (size_t i = 0; i < scan->others->count; i++)
        if (path_below(scan->others->items[i], path))
            return true;
    return false;
}

static bool scan_folder(Scan *scan, Folder folder, Part *part);

// Fills in `entry`, which has its path, and returns whether it is shown.
static bool scan_entry(Scan *scan, const Folder *folder, const struct stat *status, Part *entry) {
    const char *name = path_name(entry->path);
    entry->is_open = is_open(status);
    entry->is_folder = S_ISDIR(status->st_mode);
    if (!entry->is_folder)
        return shows_file(folder, name, status);
    Role role = role_of_subfolder(scan, folder, name, status);
    bool is_on_the_way = leads_to_other(scan, entry->path);
    bool is_over_budget = role == ROLE_LIBRARIES && scan->unknown_entries > MAX_UNKNOWN_ENTRIES;
    if (!is_on_the_way && (role == ROLE_NONE || is_over_budget))
        return false;
    AUTO_CLOSE int fd = tree_open(folder->fd, name);
    Folder inner = {.fd = fd, .role = role, .names = RUNTIME_ENTRIES, .depth = folder->depth + 1};
    if (!scan_folder(scan, inner, entry))
        return false;
    return is_on_the_way || entry->is_whole || entry->count > 0 || entry->has_links;
}

static void scan_entries(Scan *scan, const Folder *folder, const StringList *names, const struct stat *statuses,
                         Part *part) {
    part->parts = memory_allocate(names->count + 1, sizeof *part->parts);
    for (size_t i = 0; i < names->count; i++) {
        // A link shows nothing but its target's name.
        if (S_ISLNK(statuses[i].st_mode)) {
            part->has_links |= needs_link(folder, names->items[i]);
            continue;
        }
        Part *entry = &part->parts[part->count];
        entry->path = path_join(part->path, names->items[i]);
        bool is_other = list_contains(scan->others, entry->path);
        if (!is_other && scan_entry(scan, folder, &statuses[i], entry)) {
            part->count++;
            continue;
        }
        if (!is_other)
            list_add(&part->hidden, entry->path);
        part_free(entry);
    }
}

// False if the folder cannot be read, or is too large to judge.
static bool scan_folder(Scan *scan, Folder folder, Part *part) {
    // In an open one of these, the kernel keeps closed whatever is closed, at any depth.
    part->is_whole =
        part->is_open && (folder.role == ROLE_WHOLE || folder.role == ROLE_OWN || folder.role == ROLE_VERSIONS);
    if (part->is_whole)
        return true;
    if (folder.role == ROLE_OWN)
        folder.role = ROLE_LIBRARIES;
    AUTO_LIST StringList names = {0};
    if (folder.fd < 0 || !tree_list_names(folder.fd, &names) || names.count > MAX_FOLDER_ENTRIES)
        return false;
    if (folder.role == ROLE_LIBRARIES && folder.depth > 0)
        scan->unknown_entries += names.count;
    AUTO_FREE struct stat *statuses = memory_allocate(names.count + 1, sizeof *statuses);
    for (size_t i = 0; i < names.count; i++) {
        // One that has gone keeps a mode of 0, and is hidden in case it comes back.
        if (fstatat(folder.fd, names.items[i], &statuses[i], AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (!S_ISLNK(statuses[i].st_mode) && (statuses[i].st_mode & S_IROTH))
            folder.has_open_entry = true;
    }
    part->is_whole = folder.role == ROLE_WHOLE && !folder.has_open_entry;
    if (!part->is_whole)
        scan_entries(scan, &folder, &names, statuses, part);
    return true;
}

bool installation_scan(const Root *root, const StringList *others, Part *part) {
    struct stat status;
    if (lstat(root->path, &status) != 0)
        return false;
    *part = (Part){.path = string_copy(root->path), .is_folder = S_ISDIR(status.st_mode), .is_open = is_open(&status)};
    if (!part->is_folder)
        return is_program(AT_FDCWD, root->path, &status) || (root->role == ROLE_WHOLE && S_ISREG(status.st_mode));
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, root->path);
    Scan scan = {.others = others, .program_folder = root->program_folder};
    bool is_read = scan_folder(&scan, (Folder){.fd = fd, .role = root->role, .names = root->names}, part);
    list_free(&scan.programs);
    return is_read;
}

void part_free(Part *part) {
    for (size_t i = 0; i < part->count; i++)
        part_free(&part->parts[i]);
    free(part->parts);
    free(part->path);
    list_free(&part->hidden);
    *part = (Part){0};
}
