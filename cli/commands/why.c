// `sandvault why`: whether a session could reach a path, a host or a URL, which rule decides, and how to change it.
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/fs/native.h"
#include "cli/policy/current.h"
#include "cli/policy/git_ruling.h"
#include "cli/policy/ruling.h"
#include "cli/session/session.h"
#include "cli/ui/output.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/policy/ceiling.h"
#include "lib/seatbelt/temporary.h"

// On macOS a session uses this machine's /tmp.
static bool is_free_in_temporary_folder(const Session *session, const char *path) {
    if (native_can_mount() || seatbelt_temporary_is_strict(&session->loaded.policy, &session->loaded.ceiling))
        return false;
    const Project *known = session->place.known;
    return seatbelt_temporary_is_free(path, known ? known->uid : (uid_t)-1);
}

static Ruling judge_unshared(const Session *session, const char *path, bool changing) {
    static const char *const system_paths[] = {LAYOUT_SYSTEM_PATHS};
    const Project *known = session->place.known;
    if (known && (path_below(path, known->shared) || path_below(path, known->home)))
        return (Ruling){true, NULL, string_format("%s can be read and changed: it is the project account's", path)};
    if (is_free_in_temporary_folder(session, path))
        return (Ruling){true, NULL,
                        string_format("%s can be read and changed: a session may use the temporary folders, but for "
                                      "what others have there when it starts",
                                      path)};
    for (size_t i = 0; i < COUNT_OF(system_paths); i++) {
        if (!path_below(path, system_paths[i]))
            continue;
        struct stat status;
        bool is_private = stat(path, &status) == 0 && !(status.st_mode & S_IROTH);
        if (is_private || path_below(path, LAYOUT_CONFIG))
            return (Ruling){false, NULL, string_format("%s is a system file that is closed to a session", path)};
        return (Ruling){!changing, NULL, string_format("%s can be read, but not changed: it is the system's", path)};
    }
    Error above = {0};
    if (!ceiling_check_share(&session->loaded.ceiling, path, true, changing, &above))
        return (Ruling){false, NULL, string_copy(above.message)};
    if (path_overlaps(path, caller_config_folder()) || path_overlaps(path, caller_state_folder()) ||
        path_overlaps(path, writable_list_folder()))
        return (Ruling){false, NULL,
                        string_format("%s cannot be shared: it holds sandvault's settings or state", path)};
    AUTO_FREE char *word = text_quote_word(path);
    return (Ruling){false, NULL,
                    string_format("%s is outside the project and is not shared; to share it, add --%s %s", path,
                                  changing ? "write" : "read", word)};
}

// If the path or a folder above it is masked as another name of some file, the name that a rule matched. Else NULL.
static const char *find_alias(const MaskSearch *search, MaskKind kind, const char *path) {
    AUTO_FREE char *above = string_copy(path);
    do {
        const char *matched = mask_search_alias(search, kind, above);
        if (matched)
            return matched;
    } while (path_go_up(above));
    return NULL;
}

static const char *explain_planned(const Session *session, const char *mask, MaskKind kind) {
    if (kind == MASK_HIDE)
        return "is hidden whole, since it cannot be searched for files to hide";
    if (list_contains(&session->set_id_files, mask))
        return SET_ID_EXPLANATION;
    if (list_contains(&session->unsearchable_folders, mask))
        return "is read-only, since it cannot be searched for set-ID files";
    return "is kept read-only by the guard, since your own git acts on it";
}

// Looks for a mask in the plan that no rule of the policy asked for.
static Ruling judge_planned(const Session *session, const char *path, MaskKind kind) {
    const StringList *masks = &session->plan.masks.paths[kind];
    for (size_t i = 0; i < masks->count; i++) {
        const char *mask = masks->items[i];
        if (path_below(path, mask))
            return (Ruling){false, NULL, string_format("%s %s", mask, explain_planned(session, mask, kind))};
    }
    return (Ruling){.allowed = true};
}

static Ruling judge_masked(const Session *session, const char *path, FileVerdict verdict, MaskKind kind) {
    const MaskSearch *search = &session->masks;
    const Rule *rule = kind == MASK_HIDE ? verdict.hidden : verdict.protected;
    const char *matched = rule ? NULL : find_alias(search, kind, path);
    if (matched) {
        verdict = files_judge(&search->rules, matched, false);
        rule = kind == MASK_HIDE ? verdict.hidden : verdict.protected;
    }
    bool is_left_open = kind == MASK_HIDE && list_contains(&session->setup.unredacted, path);
    if (!rule || is_left_open)
        return judge_planned(session, path, kind);
    AUTO_FREE char *sentence = mask_explain(matched ? matched : path, &verdict, kind);
    if (matched)
        return (Ruling){false, rule, string_format("%s has another name, and %s", path, sentence)};
    // `run` applies the base's patterns at the project's root alone, so the path is judged that way too.
    AUTO_FILE_RULES FileRules shallow = {0};
    files_compile(search->rules.policy, &(FilePlaces){search->rules.places.project, caller_home()}, &shallow);
    bool under_run = kind != MASK_HIDE || rule->layer.kind != LAYER_BASE || files_judge(&shallow, path, false).hidden;
    return (Ruling){false, rule,
                    string_format("%s%s", sentence, under_run ? "" : " (`run` does that at the project's root alone)")};
}

// For a path in a share, which no mask restricts.
static Ruling judge_shared(const Session *session, const Share *share, const char *path, const Rule *shown,
                           bool changing) {
    const Policy *policy = &session->loaded.policy;
    bool writable = share->access == SHARE_WRITE;
    const Rule *rule = rules_find(writable ? &policy->files.write : &policy->files.read, share->path);
    AUTO_BUFFER Buffer text = {0};
    text_append(&text, "%s can be read%s changed: ", path, writable ? " and" : ", but not");
    if (rule)
        text_append(&text, "\"%s\" is in files.%s (%s)", rule->text, writable ? "write" : "read", rule->layer.name);
    else if (strcmp(share->path, session->plan.project) == 0)
        text_append(&text, "it is in the project %s", share->path);
    else
        text_append(&text, "%s is shared", share->path);
    if (shown)
        text_append(&text, ", and \"%s\" in files.show (%s) cancels a hide", shown->text, shown->layer.name);
    return (Ruling){writable || !changing, shown ? shown : rule, string_copy(text.data)};
}

static bool is_withheld(const Session *session, const Share *share, const char *path) {
    for (size_t i = 0; i < session->withheld.count; i++)
        if (path_below(path, session->withheld.items[i]))
            return true;
    if (!share || share->access != SHARE_PUBLIC)
        return false;
    AUTO_FREE char *above = string_copy(path);
    for (; path_below(above, share->path); path_go_up(above)) {
        struct stat status;
        if (lstat(above, &status) == 0 && !(status.st_mode & (S_IROTH | S_IXOTH)))
            return true;
    }
    return false;
}

static Ruling judge_path(const Session *session, const char *path, bool changing) {
    const Share *share = plan_find_share(&session->plan, path);
    if (is_withheld(session, share, path)) {
        AUTO_FREE char *word = text_quote_word(path);
        return (Ruling){false, NULL,
                        string_format("%s is hidden: of what is on PATH, only programs and their libraries are shared; "
                                      "to share it, add --read %s",
                                      path, word)};
    }
    if (!share)
        return judge_unshared(session, path, changing);
    struct stat status;
    bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    FileVerdict verdict = files_judge(&session->masks.rules, path, is_folder);
    Ruling on_reading = judge_masked(session, path, verdict, MASK_HIDE);
    if (!on_reading.allowed)
        return on_reading;
    if (share->access == SHARE_WRITE) {
        Ruling on_changing = judge_masked(session, path, verdict, MASK_PROTECT);
        AUTO_FREE char *sentence = on_changing.explanation;
        if (!on_changing.allowed)
            return (Ruling){!changing, on_changing.rule, string_format("it can be read, but %s", sentence)};
    }
    return judge_shared(session, share, path, verdict.shown, changing);
}

// Tells a path from a host. A word that could be either is a path if such a file exists, or if it has no dot or port.
static bool is_path(const Session *session, const char *target) {
    if (strstr(target, "://"))
        return false;
    if (strchr(target, '/') || strchr(".~", target[0]))
        return true;
    const char *directory = session->place.directory;
    AUTO_FREE char *file = string_format("%s/%s", directory ? directory : ".", target);
    if (lstat(file, &(struct stat){0}) == 0)
        return true;
    return !strpbrk(target, ".:") && strcmp(target, "localhost") != 0;
}

// It draws the plan of a real session, short of starting one.
static bool ruling_for_path(Session *session, const char *target, Ruling *ruling, Error *error) {
    const char *directory = session->place.directory;
    bool is_relative = !strchr("/~", target[0]);
    AUTO_FREE char *whole = directory && is_relative ? string_format("%s/%s", directory, target) : NULL;
    AUTO_FREE char *path = caller_resolve(whole ? whole : target);
    if (!session_draw_plan(session, error))
        return false;
    const Plan *plan = &session->plan;
    if (plan->project[0]) {
        bool writable = plan->shares[0].access == SHARE_WRITE;
        if (!ceiling_check_share(&session->loaded.ceiling, plan->project, true, writable, error))
            return false;
    }
    *ruling = judge_path(session, path, arguments_has(session->arguments, "change"));
    Error reason;
    if (agent_could_write(whole ? whole : target, &reason))
        ruling->written = string_copy(reason.message);
    const Share *share = plan_find_share(plan, path);
    ruling->is_writable_now = share && share->access == SHARE_WRITE;
    return true;
}

static int why(const Arguments *arguments, Error *error) {
    AUTO_CURRENT_POLICY CurrentPolicy current = {0};
    if (!current_policy_load(arguments, &current, error))
        return COMMAND_FAILED;
    AUTO_SESSION Session session = session_for_inquiry(arguments, &current);
    const char *method = arguments_word(arguments, 1) ? arguments_word(arguments, 0) : NULL;
    const char *target = arguments_word(arguments, method ? 1 : 0);
    Ruling ruling = {0};
    bool is_remote = !method && ruling_for_git_remote(&session.loaded, target, &ruling);
    bool is_for_path = !method && !is_remote && is_path(&session, target);
    if (is_for_path && !ruling_for_path(&session, target, &ruling, error))
        return COMMAND_FAILED;
    if (!is_for_path && !is_remote && !ruling_for_network(&session.loaded, method, target, &ruling, error))
        return COMMAND_FAILED;
    AUTO_FREE char *explanation = ruling.explanation;
    AUTO_FREE char *written = ruling.written;
    const Rule *rule = ruling.rule;
    if (arguments_has(arguments, "json")) {
        AUTO_JSON *result = json_pack(
            "{s:o, s:s, s:b, s:o?, s:o?, s:o}", "target", json_from_text(target), "kind", is_for_path ? "path" : "host",
            "allowed", ruling.allowed, "rule", rule ? json_from_text(rule->text) : NULL, "layer",
            rule ? json_from_text(rule->layer.name) : NULL, "reason", json_from_text(explanation));
        json_object_set_new(result, "agent_could_write", written ? json_from_text(written) : json_null());
        json_object_set_new(result, "needs_approval", json_boolean(ruling.needs_approval));
        output_json(result);
    } else {
        output_line(stdout, COLOUR_NONE, "%s", explanation);
        if (written && !ruling.is_writable_now)
            output_line(stdout, COLOUR_NONE,
                        "An agent could have written it: %s. So sandvault follows no link there and starts no program "
                        "from there; see: sandvault project forget --help",
                        written);
    }
    return ruling.allowed ? 0 : STATUS_NO;
}

static const Option why_options[] = {
    {"change", 0, NULL, "ask whether the path can be changed, and not only read"},
    {"read-only", 0, NULL, "as for a session that shares the project read-only"},
    {0},
};

const Command command_why = {
    .name = "why",
    .usage = "[OPTIONS] PATH | HOST[:PORT] | [METHOD] URL",
    .summary = "say whether a session can reach a path, a host or a URL, and why",
    .details = "It exits 0 if so, and 1 if not, with the rule and how to change it. Give it a session's flags to ask\n"
               "about that session. Where a word could be either, write ./NAME or HOST:PORT. No name is resolved.",
    .examples = "sandvault why .env\nsandvault why --change deploy/run.sh\nsandvault why db.internal:5432\n"
                "sandvault why PUT https://registry.npmjs.org/left-pad",
    .options = {current_policy_options, why_options, json_options, policy_options},
    .minimum_words = 1,
    .maximum_words = 2,
    .run = why,
};
