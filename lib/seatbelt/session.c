// Order matters here. Among rules that have a filter, the last one that matches wins. So shallow paths come before deep
// ones, and denials come last.
#include "lib/seatbelt/session.h"

#include <string.h>

#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/seatbelt/patterns.h"
#include "lib/seatbelt/regex.h"
#include "lib/seatbelt/temporary.h"

// A hidden file's size and times can still be seen, or `ls -l` and `git status` would fail.
#define HIDING "file-read-data file-read-xattr file-map-executable file-clone process-exec " PROTECTING
#define PROTECTING SEATBELT_WRITING " network-outbound"

enum { MAX_RULE_BYTES = 60000 };

static void include_presets(Seatbelt *profile, const Policy *policy) {
    AUTO_JSON *rules = policy_to_rules(policy);
    AUTO_LIST StringList fragments = {0};
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const char *layer = json_text_at(json_array_get(rules, i), "layer");
        if (!text_starts_with(layer, "preset "))
            continue;
        AUTO_FREE char *name = string_format("preset-%s", layer + strlen("preset "));
        list_add_unique(&fragments, name);
    }
    for (size_t i = 0; i < fragments.count; i++)
        seatbelt_include(profile, fragments.items[i]);
}

static void allow_own_folders(Seatbelt *profile, const SeatbeltSession *session) {
    buffer_append_text(&profile->text, "\n;; sandvault's programs, and the account's folders.\n");
    seatbelt_allow_path(profile, LAYOUT_PROGRAMS, false);
    const char *const own[] = {session->project->home, session->agent_root, session->project->shared};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        seatbelt_allow_path(profile, own[i], true);
    seatbelt_allow(profile, SEATBELT_SOCKETS, seatbelt_filter(profile, "subpath", session->project->home));
    seatbelt_allow(profile, SEATBELT_SOCKETS, seatbelt_filter(profile, "subpath", session->agent_root));
}

// The CLI has hidden the sockets that are bound now. One that the caller binds later is open, as a later port is, so
// strict ports keep sockets out of the shares too.
static void allow_shares(Seatbelt *profile, const SeatbeltSession *session) {
    const Plan *plan = session->plan;
    bool with_sockets = !seatbelt_ports_are_strict(session->policy, session->ceiling);
    // --clone works here, and so does a session that has no project.
    if (with_sockets)
        seatbelt_allow(profile, SEATBELT_SOCKETS, seatbelt_filter(profile, "subpath", session->project->shared));
    AUTO_LIST StringList paths = {0};
    for (size_t i = 0; i < plan->share_count; i++)
        list_add(&paths, plan->shares[i].path);
    list_sort(&paths);
    for (size_t i = 0; i < paths.count; i++) {
        bool writable = plan_find_share(plan, paths.items[i])->access == SHARE_WRITE;
        seatbelt_allow_path(profile, paths.items[i], writable);
        if (!writable)
            seatbelt_deny(profile, PROTECTING, seatbelt_filter(profile, "subpath", paths.items[i]));
        else if (with_sockets)
            seatbelt_allow(profile, SEATBELT_SOCKETS, seatbelt_filter(profile, "subpath", paths.items[i]));
    }
}

// Bun before 1.5, and every program compiled with it, lists each folder above the one in which it works, and bears one
// failure. That one is the caller's home, whatever its mode.
static void allow_listing_above(Seatbelt *profile, const char *project, const char *caller_home) {
    AUTO_FREE char *above = string_copy(project);
    while (path_go_up(above) && strcmp(above, "/") != 0) {
        char *filter = seatbelt_filter(profile, "literal", above);
        if (strcmp(above, caller_home) == 0)
            seatbelt_hide(profile, "file-read*", filter);
        else
            seatbelt_allow(profile, "file-read*", filter);
    }
}

// Seatbelt cannot put a stand-in in a file's place, so the file looks absent. Takes `filter` over.
static void deny_redacted(Seatbelt *profile, const SeatbeltSession *session, char *filter) {
    for (size_t i = 0; i < session->unredacted->count; i++)
        filter = seatbelt_except(filter, seatbelt_filter(profile, "literal", session->unredacted->items[i]));
    seatbelt_make_absent(profile, "file-read-metadata " HIDING, filter);
}

static void deny_patterns(Seatbelt *profile, const FileRules *rules, const SeatbeltSession *session) {
    const Plan *plan = session->plan;
    static const char *const shown_names[TRACK_COUNT] = {"shown-by-caller", "shown-by-ceiling"};
    char *shared = NULL;
    for (size_t i = 0; i < plan->share_count; i++)
        shared = seatbelt_either(shared, seatbelt_filter(profile, "subpath", plan->shares[i].path));
    buffer_append_text(&profile->text, "\n;; files.redact, files.hide, files.show and files.protect.\n");
    if (!seatbelt_define(profile, "in-a-share", shared))
        return;
    bool shows[TRACK_COUNT];
    for (int track = 0; track < TRACK_COUNT; track++)
        shows[track] = seatbelt_define(profile, shown_names[track], seatbelt_shown(profile, rules, track));
    for (const FileMatcher *matcher = rules->matchers; matcher < rules->matchers + rules->count; matcher++) {
        if (matcher->pattern.negated || matcher->list == LIST_SHOW)
            continue;
        int track = files_track_of(matcher);
        char *filter = seatbelt_both(string_copy("(in-a-share)"), seatbelt_match(profile, rules, matcher));
        if (matcher->list == LIST_HIDE && shows[track])
            filter = seatbelt_except(filter, string_format("(%s)", shown_names[track]));
        // A file that is hidden too keeps its name.
        if (filter && matcher->list == LIST_HIDE && !matcher->redacts && seatbelt_may_be_redacted(rules, matcher))
            seatbelt_allow(profile, "file-read-metadata", string_copy(filter));
        if (matcher->redacts)
            deny_redacted(profile, session, filter);
        else if (matcher->list == LIST_HIDE)
            seatbelt_hide(profile, HIDING, filter);
        else
            seatbelt_deny(profile, PROTECTING, filter);
    }
}

// Rules go by path, so moving a folder would carry what it holds out from under them. This adds to `pinned` each shared
// folder above `path`, which then cannot be renamed or removed.
static void pin_above(const SeatbeltSession *session, const char *path, StringList *pinned) {
    AUTO_FREE char *above = string_copy(path);
    while (path_go_up(above)) {
        if (!plan_find_share(session->plan, above) && !path_below(above, session->project->shared))
            return;
        list_add_unique(pinned, above);
    }
}

// Matches the path's last name in any letter case. On a volume that ignores case, a file that does not exist yet could
// be made under another spelling, and then be found by this one.
static char *write_any_spelling(Seatbelt *profile, const char *path) {
    AUTO_BUFFER Buffer regex = {0};
    AUTO_FREE char *folder = string_format("%.*s", (int)(path_name(path) - path), path);
    buffer_append_text(&regex, "^");
    regex_append_literal(&regex, folder);
    regex_append_folded(&regex, path_name(path));
    buffer_append_text(&regex, REGEX_OR_BELOW);
    return seatbelt_filter(profile, "regex", regex.data);
}

// The masks that a pattern accounts for need no rule here, since deny_patterns has written one.
static void deny_masks(Seatbelt *profile, const FileRules *rules, const SeatbeltSession *session) {
    const Plan *plan = session->plan;
    const StringList *hidden = &plan->masks.paths[MASK_HIDE];
    const StringList *protected = &plan->masks.paths[MASK_PROTECT];
    AUTO_LIST StringList pinned = {0};
    buffer_append_text(&profile->text,
                       "\n;; git's own, other names of covered files, and the folders above them all.\n");
    list_extend(&pinned, &plan->masks.paths[MASK_PIN]);
    for (size_t i = 0; i < hidden->count; i++) {
        pin_above(session, hidden->items[i], &pinned);
        if (!files_judge(rules, hidden->items[i], false).hidden)
            seatbelt_hide(profile, HIDING, seatbelt_filter(profile, "subpath", hidden->items[i]));
    }
    for (size_t i = 0; i < protected->count; i++) {
        pin_above(session, protected->items[i], &pinned);
        bool as_folder = files_judge(rules, protected->items[i], true).protected;
        bool as_file = files_judge(rules, protected->items[i], false).protected;
        if (!as_folder && !as_file)
            seatbelt_deny(profile, PROTECTING, write_any_spelling(profile, protected->items[i]));
    }
    for (size_t i = 0; i < plan->share_count; i++)
        pin_above(session, plan->shares[i].path, &pinned);
    for (size_t i = 0; i < pinned.count; i++)
        seatbelt_deny(profile, "file-write-unlink", seatbelt_filter(profile, "literal", pinned.items[i]));
    seatbelt_deny(profile, "file-read* file-read-metadata", seatbelt_filter(profile, "subpath", LAYOUT_CONFIG));
}

// The account's own rights to each still apply.
static void allow_sockets_and_devices(Seatbelt *profile, const Policy *policy) {
    for (size_t i = 0; i < policy->files.sockets.count; i++) {
        const char *path = policy->files.sockets.items[i].text;
        seatbelt_allow(profile, "network-outbound file-read-metadata", seatbelt_filter(profile, "literal", path));
    }
    for (size_t i = 0; i < policy->files.devices.count; i++) {
        const char *path = policy->files.devices.items[i].text;
        seatbelt_allow(profile, "file-read* file-read-metadata file-write-data file-ioctl",
                       seatbelt_filter(profile, "literal", path));
    }
}

static bool has_oversized_rule(const Seatbelt *profile) {
    // The text ends with a newline.
    for (const char *line = profile->text.data; *line; line += strcspn(line, "\n") + 1)
        if (strcspn(line, "\n") > MAX_RULE_BYTES)
            return true;
    for (size_t i = 0; i < profile->parameters.count; i++)
        if (strlen(profile->parameters.items[i]) > MAX_RULE_BYTES)
            return true;
    return false;
}

bool seatbelt_write_session(Seatbelt *profile, const SeatbeltSession *session, StringList *warnings, Error *error) {
    const Plan *plan = session->plan;
    const char *project = plan->view_kind == PLAN_VIEW_MOVED ? plan->shares[0].path : plan->project;
    AUTO_FILE_RULES FileRules rules = {0};
    FilePlaces places = {.project = project[0] ? project : NULL, .home = session->caller_home, .deep = true};
    files_compile(session->policy, &places, &rules);
    seatbelt_begin(profile, session->tag);
    seatbelt_include(profile, "session");
    include_presets(profile, session->policy);
    if (session->policy->gpu.number)
        seatbelt_include(profile, "gpu");
    if (!seatbelt_temporary_is_strict(session->policy, session->ceiling))
        seatbelt_write_temporary(profile, session->project->uid, warnings);
    allow_own_folders(profile, session);
    buffer_append_text(&profile->text, "\n;; The project, and what else is shared.\n");
    allow_listing_above(profile, project[0] ? project : session->project->shared, session->caller_home);
    allow_shares(profile, session);
    PortRules ports = {session->policy, session->ceiling, session->ports_in_use, session->gateway_port};
    if (!seatbelt_write_ports(profile, &ports, warnings, error))
        return false;
    deny_patterns(profile, &rules, session);
    deny_masks(profile, &rules, session);
    allow_sockets_and_devices(profile, session->policy);
    seatbelt_include(profile, "escapes");
    if (has_oversized_rule(profile))
        return error_set(error,
                         "a Seatbelt rule would be over the limit of %d bytes; use fewer patterns with ! or in "
                         "files.show, or fewer shares",
                         MAX_RULE_BYTES);
    return true;
}
