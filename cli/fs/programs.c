#include "cli/fs/programs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/fs/digest.h"
#include "cli/fs/variables.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

#define SYSTEM_PATH "/usr/bin:/bin"
#define STAND_INS_FOLDER "path"

enum {
    FIRST_LINE_BYTES = 512, // as much of "#!" as any kernel reads
    MAX_INTERPRETERS = 5,
    MAX_FOLDER_ENTRIES = 20000,
};

extern char **environ;

static bool is_program(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

// What follows "#!", or NULL for a program that is not a script.
static char *read_interpreter_line(const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    char line[FIRST_LINE_BYTES + 1] = "";
    if (fd < 0 || read(fd, line, FIRST_LINE_BYTES) < 2 || !text_starts_with(line, "#!"))
        return NULL;
    const char *start = line + 2 + strspn(line + 2, " \t");
    return string_format("%.*s", (int)strcspn(start, "\n"), start);
}

// An interpreter that `env` finds needs no check here, since it is found on a PATH that has been cleaned.
static bool is_sound(const char *path, int depth, Error *why) {
    if (agent_could_write(path, why))
        return false;
    AUTO_FREE char *line = read_interpreter_line(path);
    if (!line || !line[0])
        return true;
    if (line[0] != '/' || depth == MAX_INTERPRETERS)
        return error_set(why, "%s names no interpreter by an absolute path", path);
    if (variables_name_agents_file(line, why))
        return error_wrap(why, "its interpreter");
    line[strcspn(line, " \t")] = '\0';
    return is_sound(line, depth + 1, why);
}

static bool refuse(const char *what, const Error *why, Error *error) {
    error_set(error, "will not start %s, which an agent could have written: %s; use a copy elsewhere", what,
              why->message);
    error->code = EPERM;
    return false;
}

static char *find_on_path(const char *name, Error *error) {
    const char *callers = getenv("PATH");
    AUTO_LIST StringList folders = {0};
    list_split(&folders, callers ? callers : SYSTEM_PATH, ':');
    errno = ENOENT;
    error_errno(error, "%s", name);
    AUTO_FREE char *passed_over = NULL;
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *path = string_format("%s/%s", folders.items[i], name);
        // A relative entry means another folder wherever the person happens to be.
        if (path[0] != '/' || !is_program(path))
            continue;
        Error why;
        if (is_sound(path, 0, &why)) {
            if (passed_over)
                output_notice_once("using %s, %s", path, passed_over);
            return TAKE(path);
        }
        if (!passed_over) {
            passed_over = string_format("since an agent could have written %s: %s", path, why.message);
            refuse(path, &why, error);
        }
    }
    return NULL;
}

char *program_find(const char *name, Error *error) {
    if (!strchr(name, '/'))
        return find_on_path(name, error);
    AUTO_FREE char *path = name[0] == '/' ? string_copy(name) : caller_make_absolute(name);
    if (access(path, F_OK) != 0) {
        error_errno(error, "%s", name);
        return NULL;
    }
    Error why;
    if (is_sound(path, 0, &why))
        return TAKE(path);
    refuse(name, &why, error);
    return NULL;
}

// Under a prefix the others are in libexec. In the service's own folder they are beside the CLI.
static char *locate_own(const char *name) {
    char path[PATH_MAX];
    if (!platform_executable_path(path))
        return string_format(LAYOUT_PROGRAMS "/%s", name);
    if (strcmp(name, "sandvault") == 0)
        return string_copy(path);
    path_go_up(path);
    AUTO_FREE char *beside = path_join(path, name);
    path_go_up(path);
    AUTO_FREE char *in_libexec = string_format("%s/libexec/sandvault/%s", path[1] ? path : "", name);
    return !is_program(in_libexec) && is_program(beside) ? TAKE(beside) : TAKE(in_libexec);
}

char *program_find_own(const char *name, Error *error) {
    AUTO_FREE char *path = locate_own(name);
    if (!is_program(path)) {
        error_set(error, "%s is missing; install sandvault again", path);
        return NULL;
    }
    Error why;
    if (caller_is_inside() || !agent_could_write(path, &why))
        return TAKE(path);
    AUTO_FREE char *roots_copy = string_format(LAYOUT_PROGRAMS "/%s", name);
    if (is_program(roots_copy))
        return TAKE(roots_copy);
    refuse(path, &why, error);
    return NULL;
}

bool program_check_command(const char *command, Error *error) {
    Error why;
    if (variables_name_agents_file(command, &why))
        return refuse(command, &why, error);
    return true;
}

// A folder of links to these programs of `folder`. It is named for its contents, so it is made once and never changed.
static char *make_stand_in(const char *folder, const StringList *names) {
    AUTO_FREE char *joined = list_join(names, "/");
    AUTO_FREE char *contents = string_format("%s//%s", folder, joined);
    AUTO_FREE char *name = digest_text(contents);
    AUTO_FREE char *path = string_format("%s/" STAND_INS_FOLDER "/%s", caller_state_folder(), name);
    AUTO_CLOSE int all = caller_lock_state(STAND_INS_FOLDER, &(Error){0});
    if (all < 0 || agent_could_write(path, NULL))
        return NULL;
    if (access(path, F_OK) == 0)
        return TAKE(path);
    tree_remove(all, "draft", &(Error){0});
    if (mkdirat(all, "draft", 0700) != 0)
        return NULL;
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *target = path_join(folder, names->items[i]);
        AUTO_FREE char *link = path_join("draft", names->items[i]);
        if (symlinkat(target, all, link) != 0)
            return NULL;
    }
    return renameat(all, "draft", all, name) == 0 ? TAKE(path) : NULL;
}

// Only the system's packages are installed in these, and they are too large to look through each time.
static bool is_systems_folder(const char *folder) {
    static const char *const folders[] = {"/usr/bin", "/bin", "/usr/sbin", "/sbin"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (strcmp(folder, folders[i]) == 0)
            return true;
    return false;
}

// A folder that no agent can write may still hold a link into a project, as `npm link` makes, or a script for a
// project's Python. Returns the folder, a stand-in for it without those, or NULL.
static char *without_unsound_programs(const char *folder) {
    if (is_systems_folder(folder))
        return string_copy(folder);
    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_LIST StringList names = {0};
    if (fd < 0 || !tree_list_names(fd, &names) || names.count > MAX_FOLDER_ENTRIES)
        return NULL;
    AUTO_LIST StringList sound = {0};
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        if (is_sound(path, 0, &(Error){0}))
            list_add(&sound, names.items[i]);
    }
    if (sound.count == names.count)
        return string_copy(folder);
    return sound.count ? make_stand_in(folder, &sound) : NULL;
}

static void clean_path(StringList *environment) {
    const char *given = variables_get(environment, "PATH");
    AUTO_LIST StringList folders = {0};
    list_split(&folders, given ? given : "", ':');
    AUTO_LIST StringList kept = {0};
    for (size_t i = 0; i < folders.count; i++) {
        char *folder = without_unsound_programs(folders.items[i]);
        if (folder)
            list_adopt(&kept, folder);
    }
    // An empty PATH would mean the working directory.
    AUTO_FREE char *path = kept.count ? list_join(&kept, ":") : string_copy(SYSTEM_PATH);
    variables_set(environment, "PATH", path);
}

static const char *const *environment_of(const Spawn *spawn) {
    return spawn->environment ? spawn->environment : (const char *const *)environ;
}

pid_t program_start(const Spawn *spawn, Error *error) {
    AUTO_FREE char *program = program_find(spawn->program, error);
    if (!program)
        return -1;
    AUTO_LIST StringList environment = {0};
    variables_clean(environment_of(spawn), &environment);
    clean_path(&environment);
    Spawn checked = *spawn;
    checked.program = program;
    checked.environment = (const char *const *)environment.items;
    // Many programs read settings or load modules from the working directory.
    if (!checked.directory)
        checked.directory = "/";
    return spawn_start(&checked, error);
}

pid_t program_start_in_sandbox(const Spawn *spawn, Error *error) {
    if (getenv("SANDVAULT_SESSION"))
        return spawn_start(spawn, error);
    error_set(error, "%s can be started only inside a sandbox", spawn->program);
    return -1;
}

pid_t program_start_self(const Spawn *spawn, Error *error) {
    AUTO_FREE char *program = program_find_own("sandvault", error);
    if (!program)
        return -1;
    AUTO_LIST StringList environment = {0};
    variables_clean_for_loader(environment_of(spawn), &environment);
    Spawn checked = *spawn;
    checked.program = program;
    checked.environment = environment.count ? (const char *const *)environment.items : (const char *const[]){NULL};
    return spawn_start(&checked, error);
}
