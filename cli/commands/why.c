#include <string.h>
#include <sys/stat.h>

#include "cli/fs/caller.h"
#include "cli/policy/current.h"
#include "cli/session/session.h"
#include "cli/ui/output.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/network.h"

typedef struct {
    bool allowed;
    const Rule *rule;  // the one that decided, if any did
    char *explanation; // with the fix, if it is not allowed
} Answer;

static void add_secret_routes(const Policy *policy, const char *host, uint16_t port, Buffer *text) {
    for (size_t i = 0; i < policy->secrets.count; i++) {
        const Secret *secret = &policy->secrets.items[i];
        BaseUrl url;
        if (secret->url.present && base_url_parse(secret->url.text, &url, &(Error){0}) && strcmp(url.host, host) == 0 &&
            (port == ANY_PORT || port == url.port))
            text_append(text, "; %s is reached through the broker alone, with the secret %s", secret->url.text,
                        secret->name);
    }
}

static Answer judge_host(const LoadedPolicy *loaded, const char *host, uint16_t port) {
    const Policy *policy = &loaded->policy;
    HostDecision decision = policy_judge_host(policy, host, port == ANY_PORT ? 443 : port);
    if (port == ANY_PORT && decision.verdict == HOST_UNLISTED)
        decision = policy_judge_host(policy, host, 80);
    Error above = {0};
    if (decision.verdict == HOST_UNLISTED && !ceiling_check_host(&loaded->ceiling, host, port, &above))
        return (Answer){false, NULL, string_copy(above.message)};
    AUTO_BUFFER Buffer text = {0};
    AUTO_FREE char *sentence = policy_explain_host(decision, host, port);
    buffer_append_text(&text, sentence);
    if (decision.verdict == HOST_UNLISTED && policy->network.unknown.number == UNKNOWN_ASK)
        buffer_append_text(&text, "; until then a connection waits for your approval");
    if (decision.verdict == HOST_UNLISTED)
        add_secret_routes(policy, host, port, &text);
    return (Answer){decision.verdict == HOST_ALLOWED, decision.rule, string_copy(text.data)};
}

static Answer judge_unshared(const Session *session, const char *path, bool changing) {
    static const char *const system_paths[] = {LAYOUT_SYSTEM_PATHS};
    const Project *known = session->place.known;
    if (known && (path_below(path, known->shared) || path_below(path, known->home)))
        return (Answer){true, NULL, string_format("%s can be read and changed: it is the project account's", path)};
    for (size_t i = 0; i < COUNT_OF(system_paths); i++) {
        struct stat status;
        if (!path_below(path, system_paths[i]))
            continue;
        if (path_below(path, LAYOUT_CONFIG) || (stat(path, &status) == 0 && !(status.st_mode & S_IROTH)))
            return (Answer){false, NULL, string_format("%s is a system file that is closed to a session", path)};
        return (Answer){!changing, NULL, string_format("%s can be read, but not changed: it is the system's", path)};
    }
    Error above = {0};
    if (!ceiling_check_share(&session->loaded.ceiling, path, true, changing, &above))
        return (Answer){false, NULL, string_copy(above.message)};
    if (path_overlaps(path, caller_config_folder()) || path_overlaps(path, caller_state_folder()))
        return (Answer){false, NULL,
                        string_format("%s cannot be shared: it holds sandvault's settings or state", path)};
    AUTO_FREE char *word = text_quote_word(path);
    return (Answer){false, NULL,
                    string_format("%s is outside the project and is not shared; to share it, add --%s %s", path,
                                  changing ? "write" : "read", word)};
}

static const char *find_alias(const MaskSearch *search, MaskKind kind, const char *path) {
    AUTO_FREE char *above = string_copy(path);
    const char *matched = NULL;
    while (!(matched = mask_search_alias(search, kind, above)) && path_go_up(above))
        continue;
    return matched;
}

// A cover with no rule behind it.
static Answer judge_planned(const Session *session, const char *path, MaskKind kind) {
    const StringList *masks = &session->plan.masks.paths[kind];
    const char *reason = kind == MASK_HIDE ? "is hidden whole, since it cannot be searched for files to hide"
                                           : "is kept read-only by the guard, since your own git acts on it";
    for (size_t i = 0; i < masks->count; i++)
        if (path_below(path, masks->items[i]))
            return (Answer){false, NULL, string_format("%s %s", masks->items[i], reason)};
    return (Answer){true};
}

static Answer judge_covered(const Session *session, const char *path, FileVerdict verdict, MaskKind kind) {
    const MaskSearch *search = &session->masks;
    const Rule *rule = kind == MASK_HIDE ? verdict.hidden : verdict.protected;
    const char *matched = rule ? NULL : find_alias(search, kind, path);
    if (matched) {
        verdict = files_judge(&search->rules, matched, false);
        rule = kind == MASK_HIDE ? verdict.hidden : verdict.protected;
    }
    if (!rule)
        return judge_planned(session, path, kind);
    AUTO_FREE char *sentence = mask_explain(matched ? matched : path, rule, kind);
    if (matched)
        return (Answer){false, rule, string_format("%s has another name, and %s", path, sentence)};
    AUTO_FILE_RULES FileRules shallow = {0};
    files_compile(search->rules.policy, &(FilePlaces){search->rules.places.project, caller_home()}, &shallow);
    bool under_run = kind != MASK_HIDE || rule->layer.kind != LAYER_BASE || files_judge(&shallow, path, false).hidden;
    return (Answer){false, rule,
                    string_format("%s%s", sentence, under_run ? "" : " (`run` hides it at the project's root alone)")};
}

static Answer judge_path(const Session *session, const char *path, bool changing) {
    const Share *share = plan_find_share(&session->plan, path);
    if (!share)
        return judge_unshared(session, path, changing);
    struct stat status;
    FileVerdict verdict = files_judge(&session->masks.rules, path, stat(path, &status) == 0 && S_ISDIR(status.st_mode));
    Answer answer = judge_covered(session, path, verdict, MASK_HIDE);
    if (answer.allowed && share->access == SHARE_WRITE) {
        answer = judge_covered(session, path, verdict, MASK_PROTECT);
        AUTO_FREE char *sentence = answer.explanation;
        answer.explanation = sentence ? string_format("it can be read, but %s", sentence) : NULL;
        answer.allowed |= !changing;
    }
    if (answer.explanation)
        return answer;
    const Policy *policy = &session->loaded.policy;
    bool writable = share->access == SHARE_WRITE;
    const Rule *rule = rules_find(writable ? &policy->files.write : &policy->files.read, share->path);
    AUTO_BUFFER Buffer text = {0};
    text_append(&text, "%s can be read%s changed: ", path, writable ? " and" : ", but not");
    if (rule)
        text_append(&text, "\"%s\" is in files.%s (%s)", rule->text, writable ? "write" : "read", rule->layer.name);
    else
        text_append(&text, strcmp(share->path, session->plan.project) ? "%s is shared" : "it is in the project %s",
                    share->path);
    if (verdict.shown)
        text_append(&text, ", and \"%s\" in files.show (%s) cancels a hide", verdict.shown->text,
                    verdict.shown->layer.name);
    return (Answer){writable || !changing, verdict.shown ? verdict.shown : rule, string_copy(text.data)};
}

// A name with no dot or port, or one that exists here, is a file.
static bool is_path(const Session *session, const char *target) {
    const char *directory = session->place.directory;
    AUTO_FREE char *here = string_format("%s/%s", directory ? directory : ".", target);
    return !strstr(target, "://") &&
           (strchr(target, '/') || strchr(".~", target[0]) || lstat(here, &(struct stat){0}) == 0 ||
            (!strpbrk(target, ".:") && strcmp(target, "localhost") != 0));
}

static bool read_host(const char *target, char host[HOST_SIZE], uint16_t *port, Error *error) {
    const char *authority = strstr(target, "://");
    if (!authority)
        return host_split(target, host, port, error);
    AUTO_FREE char *origin =
        string_format("%.*s", (int)(authority + 3 - target + strcspn(authority + 3, "/?#")), target);
    BaseUrl url;
    if (!base_url_parse(origin, &url, error))
        return false;
    memcpy(host, url.host, HOST_SIZE);
    *port = url.port;
    return true;
}

// For a path it draws the plan of a real session, short of starting one.
static bool find_answer(Session *session, const char *target, Answer *answer, Error *error) {
    char host[HOST_SIZE];
    uint16_t port = ANY_PORT;
    if (!is_path(session, target)) {
        if (!read_host(target, host, &port, error))
            return false;
        *answer = judge_host(&session->loaded, host, port);
        return true;
    }
    const char *directory = session->place.directory;
    AUTO_FREE char *whole = directory && !strchr("/~", target[0]) ? string_format("%s/%s", directory, target) : NULL;
    AUTO_FREE char *path = caller_resolve(whole ? whole : target);
    if (!session_draw_plan(session, error) ||
        (session->plan.project[0] && !ceiling_check_share(&session->loaded.ceiling, session->plan.project, true,
                                                          session->plan.shares[0].access == SHARE_WRITE, error)))
        return false;
    *answer = judge_path(session, path, arguments_has(session->arguments, "change"));
    return true;
}

static int why(const Arguments *arguments, Error *error) {
    AUTO_CURRENT_POLICY CurrentPolicy here = {0};
    if (!current_policy_load(arguments, &here, error))
        return COMMAND_FAILED;
    AUTO_SESSION Session session = session_for_inquiry(arguments, &here);
    const char *target = arguments_word(arguments, 0);
    Answer answer = {0};
    if (!find_answer(&session, target, &answer, error))
        return COMMAND_FAILED;
    AUTO_FREE char *explanation = answer.explanation;
    const Rule *rule = answer.rule;
    if (arguments_has(arguments, "json")) {
        AUTO_JSON *result =
            json_pack("{s:o, s:s, s:b, s:o?, s:o?, s:o}", "target", json_from_text(target), "kind",
                      is_path(&session, target) ? "path" : "host", "allowed", answer.allowed, "rule",
                      rule ? json_from_text(rule->text) : NULL, "layer", rule ? json_from_text(rule->layer.name) : NULL,
                      "reason", json_from_text(explanation));
        output_json(result);
    } else {
        output_line(stdout, COLOUR_NONE, "%s", explanation);
    }
    return answer.allowed ? 0 : STATUS_NO;
}

static const Option why_options[] = {
    {"change", 0, NULL, "ask whether the path can be changed, and not only read"},
    {"read-only", 0, NULL, "as for a session that shares the project read-only"},
    {0},
};

const Command command_why = {
    .name = "why",
    .usage = "[OPTIONS] PATH|HOST[:PORT]",
    .summary = "say whether a session can reach a path or a host, and why",
    .details = "It exits 0 if so, and 1 if not, with the rule and how to change it. Give it a session's flags to ask\n"
               "about that session. Where a word could be either, write ./NAME or HOST:PORT. No name is resolved.",
    .examples = "sandvault why .env\nsandvault why --change deploy/run.sh\nsandvault why db.internal:5432",
    .options = {current_policy_options, why_options, json_options, policy_options},
    .minimum_words = 1,
    .maximum_words = 1,
    .run = why,
};
