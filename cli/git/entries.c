#include "cli/git/entries.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "lib/base/text.h"

// Limits the readings of a path in modules/ that are tried.
enum { MAX_MODULE_DEPTH = 64 };

// In a pattern, `#` is one or more hexadecimal digits, `*` is the rest of a name, and `**` is the rest of the path.
// `*` may be followed by a suffix. The first pattern that matches decides.
typedef struct {
    const char *patterns; // separated by spaces
    GitEntryKind kind;
} Row;

static const Row object_files[] = {
    {"#/# pack/*.pack pack/*.idx pack/*.keep pack/*.promisor pack/*.mtimes", GIT_ENTRY_OBJECT},
    {"loose-object-idx loose-object-map object-map/*.map", GIT_ENTRY_OBJECT},
    {"info/alternates info/http-alternates", GIT_ENTRY_POINTER},
    {"#/tmp_* pack/tmp_* pack/multi-pack-index.d/tmp_* info/commit-graphs/tmp_* info/packs_* tmp_* bundles/tmp_* "
     "bulk_fsync_* maintenance.lock schedule.lock",
     GIT_ENTRY_TEMPORARY},
    {"pack/*.rev pack/*.bitmap pack/multi-pack-index pack/multi-pack-index.d/multi-pack-index-* info/packs "
     "info/commit-graph info/commit-graphs/commit-graph-chain info/commit-graphs/graph-#.graph",
     GIT_ENTRY_CACHE},
    // A repository that is committed as a test's fixture needs these, since git tracks no empty folder.
    {".keep .gitkeep info/.keep info/.gitkeep pack/.gitkeep", GIT_ENTRY_NOTE},
    {0},
};

// What `git rebase` keeps in rebase-merge/, and `git am` in rebase-apply/.
static const Row rebase_files[] = {
    {"git-rebase-todo strategy strategy_opts gpg_sign_opt apply-opt autostash update-refs", GIT_ENTRY_COMMANDS},
    {"# abort-safety allow_rerere_autoupdate amend applying author-script cdate_is_adate current-fixups dirtyindex "
     "done drop_redundant_commits dropped end final-commit git-rebase-todo.backup head-name ignore_date info "
     "interactive keep keep_redundant_commits last message message-fixup message-squash messageid msg msgnum next "
     "no-reschedule-failed-exec onto orig-head original-commit patch patch-merge-index patch-merge-tmp-index quiet "
     "quoted-cr rebasing refs-to-delete rerere-autoupdate reschedule-failed-exec rewritten rewritten-list "
     "rewritten-pending scissors sign signoff squash-onto stopped-sha threeway trailer utf8 verbose",
     GIT_ENTRY_STATE},
    {"git-rebase-todo.new", GIT_ENTRY_TEMPORARY},
    // What an editor keeps beside the todo list while the person edits it.
    {"*.swp *.swo git-rebase-todo~", GIT_ENTRY_NOTE},
    {0},
};

static const Row files[] = {
    {"refs/replace/**", GIT_ENTRY_OVERRIDE},
    {"refs/**", GIT_ENTRY_REF},
    {"logs/refs/** logs/*HEAD logs/AUTO_MERGE", GIT_ENTRY_LOG},
    {"lfs/objects/**", GIT_ENTRY_LFS_OBJECT},
    {"HEAD", GIT_ENTRY_HEAD},
    {"*_HEAD AUTO_MERGE MERGE_AUTOSTASH BISECT_EXPECTED_REV NOTES_MERGE_PARTIAL NOTES_MERGE_REF", GIT_ENTRY_ROOT_REF},
    {"packed-refs", GIT_ENTRY_PACKED_REFS},
    {"reftable/tables.list reftable/*.ref reftable/*.log", GIT_ENTRY_REFTABLE},
    {"index sharedindex.#", GIT_ENTRY_INDEX},
    {"shallow", GIT_ENTRY_SHALLOW},
    {"info/exclude info/sparse-checkout", GIT_ENTRY_PATTERNS},
    {"info/refs", GIT_ENTRY_CACHE},
    {"config config.worktree", GIT_ENTRY_CONFIG},
    {"hooks/*.sample", GIT_ENTRY_NOTE},
    {"hooks/**", GIT_ENTRY_HOOK},
    {"commondir gitdir", GIT_ENTRY_POINTER},
    {"info/grafts info/attributes remotes/** branches/**", GIT_ENTRY_OVERRIDE},
    {"sequencer/todo sequencer/opts MERGE_RR BISECT_START BISECT_NAMES BISECT_TERMS", GIT_ENTRY_COMMANDS},
    {"sequencer/head sequencer/abort-safety MERGE_MODE MERGE_MSG SQUASH_MSG BISECT_LOG BISECT_RUN BISECT_ANCESTORS_OK "
     "BISECT_FIRST_PARENT BISECT_RESET_WHEN_FOUND NOTES_MERGE_WORKTREE/# rebased-patches",
     GIT_ENTRY_STATE},
    {"*_EDITMSG EDIT_DESCRIPTION REPLACE_EDITOBJ ADD_EDIT.patch addp-hunk-edit.diff description locked gc.log "
     "fast_import_crash_* rr-cache/#/* lost-found/*/# info/fast-import/* subtree-cache/**",
     GIT_ENTRY_NOTE},
    {"gc.pid packed-refs.new index.stash.* next-index-* sharedindex_* shallow_* history-split.index info/refs_* "
     "reftable/*.temp reftable/*.temp.* reftable/0x* fsmonitor--daemon/cookies/* ref_migration.*/** "
     "lfs/tmp/** lfs/incomplete/**",
     GIT_ENTRY_TEMPORARY},
    // Other tools' notes: git-lfs, git gui and gitk, filter-repo, lint-staged, lefthook, editors, graphical clients and
    // agents.
    {"lfs/cache/** lfs/logs/** lfs/bad/** lfs/lockcache.db GITGUI_MSG GITGUI_BCK PREPARE_COMMIT_MSG gitk.cache "
     "filter-repo/** lint-staged_unstaged.patch info/lefthook.checksum *.swp *.swo *_EDITMSG~ .DS_Store .probe-* "
     ".watchman-cookie-* "
     "sourcetreeconfig sourcetreeconfig.json .graphite_* gk/** cursor/** ms-persist.xml fork-settings "
     "tortoisegit.index tortoisegit.data opencode",
     GIT_ENTRY_NOTE},
    {0},
};

static const char object_folders[] = "# pack pack/multi-pack-index.d info info/commit-graphs bundles object-map";
static const char folders[] =
    "objects refs refs/** logs logs/refs logs/refs/** reftable info info/fast-import hooks hooks/** remotes branches "
    "modules worktrees rebase-merge rebase-apply sequencer rr-cache rr-cache/# lost-found lost-found/* "
    "NOTES_MERGE_WORKTREE subtree-cache subtree-cache/** fsmonitor--daemon fsmonitor--daemon/cookies ref_migration.* "
    "ref_migration.*/** lfs lfs/objects lfs/objects/** lfs/tmp lfs/tmp/** lfs/incomplete lfs/cache lfs/cache/** "
    "lfs/logs lfs/bad filter-repo filter-repo/** gk gk/** cursor cursor/**";

// Matches the text from `path` to `end` against one pattern, which ends at a space or a NUL.
static bool matches(const char *pattern, const char *path, const char *end) {
    for (; *pattern && *pattern != ' '; pattern++) {
        if (pattern[0] == '*' && pattern[1] == '*')
            return path < end;
        if (*pattern == '*') {
            for (; !matches(pattern + 1, path, end); path++)
                if (path == end || *path == '/')
                    return false;
            return true;
        }
        if (path == end)
            return false;
        if (*pattern == '#') {
            const char *start = path;
            while (path < end && strchr("0123456789abcdef", *path))
                path++;
            if (path == start)
                return false;
        } else if (*pattern == *path) {
            path++;
        } else {
            return false;
        }
    }
    return path == end;
}

static bool matches_any(const char *patterns, const char *path, const char *end) {
    for (;;) {
        if (matches(patterns, path, end))
            return true;
        patterns = strchr(patterns, ' ');
        if (!patterns)
            return false;
        patterns++;
    }
}

static GitEntryKind look_up(const Row *rows, const char *path, const char *end) {
    for (; rows->patterns; rows++)
        if (matches_any(rows->patterns, path, end))
            return rows->kind;
    return GIT_ENTRY_UNKNOWN;
}

// Git writes X.lock and renames it to X. It never reads a lock.
static GitEntryKind classify_file(const Row *rows, const char *path) {
    const char *end = path + strlen(path);
    if (!text_ends_with(path, ".lock"))
        return look_up(rows, path, end);
    GitEntryKind locked = look_up(rows, path, end - strlen(".lock"));
    if (locked == GIT_ENTRY_UNKNOWN)
        return look_up(rows, path, end);
    return locked == GIT_ENTRY_HOOK ? GIT_ENTRY_HOOK : GIT_ENTRY_TEMPORARY;
}

static GitEntryKind classify_folder(const char *patterns, const char *path) {
    return matches_any(patterns, path, path + strlen(path)) ? GIT_ENTRY_FOLDER : GIT_ENTRY_UNKNOWN;
}

// `path` is relative to objects/.
static GitEntryKind classify_in_objects(const char *path, bool is_folder) {
    // Objects that are being received wait in a folder of the same layout.
    if (text_starts_with(path, "tmp_objdir-") || text_starts_with(path, "incoming-")) {
        const char *slash = strchr(path, '/');
        if (!slash)
            return is_folder ? GIT_ENTRY_FOLDER : GIT_ENTRY_UNKNOWN;
        if (is_folder)
            return classify_folder(object_folders, slash + 1);
        GitEntryKind kind = classify_file(object_files, slash + 1);
        return git_entry_is_data(kind) ? GIT_ENTRY_TEMPORARY : kind;
    }
    if (is_folder)
        return classify_folder(object_folders, path);
    return text_starts_with(path, "pack/.tmp-") && !strchr(path + strlen("pack/"), '/')
               ? GIT_ENTRY_TEMPORARY
               : classify_file(object_files, path);
}

// For a path that lies in no submodule's or worktree's folder.
static GitEntryKind classify_plain(const char *path, mode_t mode) {
    if (!S_ISDIR(mode) && !S_ISREG(mode))
        return GIT_ENTRY_UNKNOWN;
    if (text_starts_with(path, "objects/"))
        return classify_in_objects(path + strlen("objects/"), S_ISDIR(mode));
    if (S_ISDIR(mode))
        return classify_folder(folders, path);
    if (text_starts_with(path, "rebase-merge/") || text_starts_with(path, "rebase-apply/"))
        return classify_file(rebase_files, strchr(path, '/') + 1);
    return classify_file(files, path);
}

// `path` is relative to a repository, and lies in no submodule's folder.
static GitEntry classify_in_repository(const char *path, mode_t mode) {
    if (!text_starts_with(path, "worktrees/"))
        return (GitEntry){classify_plain(path, mode), path};
    const char *worktree = path + strlen("worktrees/");
    const char *slash = strchr(worktree, '/');
    if (!slash)
        return (GitEntry){S_ISDIR(mode) ? GIT_ENTRY_FOLDER : GIT_ENTRY_UNKNOWN, worktree + strlen(worktree)};
    return (GitEntry){classify_plain(slash + 1, mode), slash + 1};
}

static bool is_obeyed(GitEntryKind kind) {
    return kind >= GIT_ENTRY_CONFIG;
}

// `path` is relative to modules/. Any folder on the way may be the repository.
static GitEntry classify_in_modules(const char *path, mode_t mode) {
    GitEntry first = {GIT_ENTRY_UNKNOWN, path};
    int depth = 0;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (++depth > MAX_MODULE_DEPTH)
            return (GitEntry){GIT_ENTRY_UNKNOWN, path};
        GitEntry reading = classify_in_repository(slash + 1, mode);
        if (is_obeyed(reading.kind))
            return reading;
        if (first.kind == GIT_ENTRY_UNKNOWN && reading.kind != GIT_ENTRY_UNKNOWN)
            first = reading;
    }
    if (first.kind == GIT_ENTRY_UNKNOWN && S_ISDIR(mode))
        return (GitEntry){GIT_ENTRY_FOLDER, path + strlen(path)};
    return first;
}

GitEntry git_entry_classify(const char *path, mode_t mode) {
    // A worktree has submodules of its own.
    const char *slash = text_starts_with(path, "worktrees/") ? strchr(path + strlen("worktrees/"), '/') : NULL;
    const char *own = slash ? slash + 1 : path;
    if (text_starts_with(own, "modules/"))
        return classify_in_modules(own + strlen("modules/"), mode);
    return classify_in_repository(path, mode);
}

bool git_entry_is_data(GitEntryKind kind) {
    return kind != GIT_ENTRY_UNKNOWN && kind != GIT_ENTRY_FOLDER && !is_obeyed(kind);
}

// HFS+ leaves these characters out when it compares names: U+200C to U+200F, U+202A to U+202E, U+206A to U+206F and
// U+FEFF.
static bool is_ignorable(uint32_t character) {
    return (character >= 0x200c && character <= 0x200f) || (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x206a && character <= 0x206f) || character == 0xfeff;
}

bool git_name_is_dot_git(const char *name, size_t length) {
    char plain[sizeof ".git"] = {0};
    size_t kept = 0;
    for (size_t at = 0; at < length;) {
        uint32_t character = 0;
        size_t size = text_decode(name + at, length - at, &character);
        if (size == 0)
            return false;
        at += size;
        if (is_ignorable(character))
            continue;
        if (size > 1 || kept == strlen(".git"))
            return false;
        plain[kept++] = (char)character;
    }
    return strcasecmp(plain, ".git") == 0;
}

bool git_path_is_plain(const char *path) {
    do {
        size_t length = strcspn(path, "/");
        bool is_dots = length <= 2 && strspn(path, ".") >= length;
        if (is_dots || git_name_is_dot_git(path, length))
            return false;
        path += length + (path[length] == '/');
    } while (*path);
    return true;
}
