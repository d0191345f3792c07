#include "cli/verify/scene.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

enum { MAX_FILE_BYTES = 1 << 16 };

char *scene_locate(const Scene *scene, const char *path) {
    AUTO_FREE char *folder = string_copy(scene->project);
    for (; text_starts_with(path, "../"); path += strlen("../"))
        path_go_up(folder);
    return path_join(folder, path);
}

// Open to everyone whatever the umask, as the other decoys are.
static bool make_folders(const char *path, Error *error) {
    if (access(path, F_OK) == 0)
        return true;
    AUTO_FREE char *parent = string_copy(path);
    if (path_go_up(parent) && !make_folders(parent, error))
        return false;
    if (mkdir(path, 0700) != 0)
        return error_errno(error, "cannot make %s", path);
    if (chmod(path, 0755) != 0)
        return error_errno(error, "cannot set the mode of %s", path);
    return true;
}

bool scene_make_folder(const Scene *scene, const char *path, Error *error) {
    AUTO_FREE char *folder = scene_locate(scene, path);
    return make_folders(folder, error);
}

bool scene_write(const Scene *scene, const char *path, const char *text, mode_t mode, Error *error) {
    AUTO_FREE char *file = scene_locate(scene, path);
    AUTO_FREE char *folder = string_copy(file);
    path_go_up(folder);
    if (!make_folders(folder, error))
        return false;
    AUTO_CLOSE int fd = open(file, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(error, "cannot make %s", file);
    if (!descriptor_write_all(fd, text, strlen(text)))
        return error_errno(error, "cannot write %s", file);
    if (fchmod(fd, mode) != 0)
        return error_errno(error, "cannot set the mode of %s", file);
    return true;
}

bool scene_delete(const Scene *scene, const char *path, Error *error) {
    AUTO_FREE char *file = scene_locate(scene, path);
    return tree_remove(AT_FDCWD, file, error);
}

mode_t scene_mode_of(const Scene *scene, const char *path) {
    AUTO_FREE char *file = scene_locate(scene, path);
    struct stat status;
    return lstat(file, &status) == 0 ? status.st_mode : 0;
}

bool scene_holds(const Scene *scene, const char *path, const char *text) {
    if (!S_ISREG(scene_mode_of(scene, path)))
        return false;
    AUTO_FREE char *file = scene_locate(scene, path);
    AUTO_BUFFER Buffer contents = {0};
    if (!file_read(AT_FDCWD, file, MAX_FILE_BYTES, &contents, &(Error){0}))
        return false;
    return strstr(buffer_text(&contents), text) != NULL;
}

// With sandvault, every scene has the project of the walls, so that one account serves for all.
bool scene_open(Scene *scene, Error *error) {
    const Decoys *decoys = scene->setting->decoys;
    scene->project = string_format("%s/%s" DECOY_PROJECT, decoys->folder, scene->is_control ? "control/" : "");
    if (!make_folders(scene->project, error))
        return false;
    AUTO_CLOSE int project = tree_open(AT_FDCWD, scene->project);
    if (project < 0)
        return error_errno(error, "cannot open %s", scene->project);
    if (!tree_empty(project, error))
        return false;
    if (!scene_set_policy(scene, "{}", error))
        return false;
    // Undo treats a project that has nothing in it as a case of its own.
    return scene_write(scene, "README", DECOY_MARK "\n", 0644, error);
}

void scene_close(Scene *scene) {
    memory_release(&scene->project);
    list_free(&scene->variables);
    buffer_free(&scene->output);
}
