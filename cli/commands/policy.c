// `sandvault policy`: show, check and trust policy files, and suggest what to add to them.
#include <string.h>

#include "cli/audit/suggest.h"
#include "cli/client/audit_report.h"
#include "cli/commands/policy_seatbelt.h"
#include "cli/fs/caller.h"
#include "cli/policy/current.h"
#include "cli/policy/schema.h"
#include "cli/ui/output.h"
#include "lib/base/layout.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/command.h"
#include "lib/policy/keys.h"

static const char *const rule_columns[] = {"key", "value", "layer", NULL};

static int show(const Arguments *arguments, Error *error) {
    AUTO_CURRENT_POLICY CurrentPolicy current = {0};
    if (!current_policy_load(arguments, &current, error))
        return COMMAND_FAILED;
    if (arguments_has(arguments, "seatbelt"))
        return seatbelt_show(arguments, &current, error) ? 0 : COMMAND_FAILED;
    AUTO_JSON *rules = policy_to_rules(&current.loaded.policy);
    output_rows(arguments, rules, rule_columns, "");
    return 0;
}

static bool check_file(const char *path, CurrentPolicy *current, Error *error) {
    AUTO_FREE char *real = caller_resolve(path);
    AUTO_FREE char *ceiling = caller_resolve(LAYOUT_CEILING);
    AUTO_POLICY_FILE PolicyFile file = {0};
    if (!policy_file_read(path, current->project, &file, error))
        return false;
    if (strcmp(real, ceiling) == 0) {
        list_add(&current->loaded.files, LAYOUT_CEILING);
        return ceiling_read(LAYOUT_CEILING, NULL, &current->loaded.ceiling, error);
    }
    if (!policy_file_is_trusted(&file))
        list_add(&current->loaded.untrusted, file.source.name);
    return policy_load_alone(&file, current->project, &current->loaded, error);
}

// The present ceiling plays no part, since this is to replace it.
static bool check_ceiling(const char *path, CurrentPolicy *current, Error *error) {
    AUTO_SOURCE Source source = {0};
    list_add(&current->loaded.files, path);
    if (!source_read(path, &source, error))
        return false;
    return ceiling_from_source(&source, NULL, &current->loaded.ceiling, error);
}

// `failure` is NULL if all is valid.
static void print_check_as_json(const LoadedPolicy *loaded, const Error *failure) {
    AUTO_JSON *result =
        json_pack("{s:b, s:o, s:o, s:o, s:o}", "ok", !failure, "error",
                  failure ? json_from_text(failure->message) : json_null(), "files", json_from_list(&loaded->files),
                  "untrusted", json_from_list(&loaded->untrusted), "warnings", json_from_list(&loaded->warnings));
    output_json(result);
}

static void print_check(const LoadedPolicy *loaded, bool names_file, const Error *failure) {
    policy_warn(loaded);
    if (failure) {
        output_notice("%s", failure->message);
        return;
    }
    const StringList *files = &loaded->files;
    for (size_t i = 0; i < files->count; i++)
        output_line(stdout, COLOUR_NONE, "%s is valid%s.", files->items[i],
                    list_contains(&loaded->untrusted, files->items[i]) ? ", but not trusted" : "");
    if (files->count == 0)
        puts(names_file ? "It is valid." : "There is no policy file; the base applies.");
}

static int check(const Arguments *arguments, Error *error) {
    AUTO_CURRENT_POLICY CurrentPolicy current = {0};
    if (!current_policy_find(arguments, &current, error))
        return COMMAND_FAILED;
    const char *path = arguments_word(arguments, 0);
    const char *ceiling = arguments_value(arguments, "ceiling");
    if (ceiling && path) {
        error_set(error, "give either FILE or --ceiling FILE");
        return COMMAND_FAILED;
    }
    bool valid = false;
    if (ceiling)
        valid = check_ceiling(ceiling, &current, error);
    else if (path)
        valid = check_file(path, &current, error);
    else
        valid = policy_load(&(PolicyRequest){current.project, arguments}, &current.loaded, error);
    const Error *failure = valid ? NULL : error;
    if (arguments_has(arguments, "json"))
        print_check_as_json(&current.loaded, failure);
    else
        print_check(&current.loaded, path != NULL, failure);
    return valid ? 0 : STATUS_NO;
}

// What the file and its presets do beyond restricting.
static json_t *list_grants(const Policy *policy) {
    AUTO_JSON *rules = policy_to_rules(policy);
    json_t *grants = json_array();
    for (size_t i = 0; i < json_array_size(rules); i++) {
        json_t *rule = json_array_get(rules, i);
        const char *kind = json_text_at(rule, "kind");
        const PolicyKey *key = key_find(policy_keys, json_text_at(rule, "key"));
        bool restricts = key && key->effect == EFFECT_RESTRICTS && !json_is_false(json_object_get(rule, "value"));
        bool applies_anyway = strcmp(kind, "base") == 0 || strcmp(kind, "ceiling") == 0;
        if (!restricts && !applies_anyway)
            json_array_append(grants, rule);
    }
    return grants;
}

// These keys act outside the sandbox, which a row in the table would not make plain.
static void name_secret_sources(const Policy *policy) {
    for (size_t i = 0; i < policy->secrets.count; i++) {
        const Secret *secret = &policy->secrets.items[i];
        AUTO_LIST StringList words = {0};
        command_setting_words(&secret->command, &words);
        AUTO_FREE char *line = text_quote_words(&words);
        if (words.count > 0)
            output_line(stdout, COLOUR_YELLOW, "secrets.%s.command starts a program outside the sandbox, as you: %s",
                        secret->name, line);
        if (secret->file.present)
            output_line(stdout, COLOUR_YELLOW, "secrets.%s.file reads %s as you, and sends the value to %s",
                        secret->name, secret->file.text, secret->url.present ? secret->url.text : "its url");
    }
}

static bool review(const Arguments *arguments, const char *path, CurrentPolicy *current, Error *error) {
    AUTO_POLICY_FILE PolicyFile file = {0};
    if (!policy_file_read(path, current->project, &file, error))
        return false;
    const char *name = file.source.name;
    if (file.trust == TRUST_NOT_NEEDED) {
        output_line(stdout, COLOUR_NONE,
                    "%s lies outside the project and all else that agents could write, so it needs no trust.", name);
        return true;
    }
    if (!policy_load_alone(&file, current->project, &current->loaded, error))
        return false;
    AUTO_JSON *grants = list_grants(&current->loaded.policy);
    output_line(stdout, COLOUR_BOLD, "%s %s:", name,
                file.trust == TRUST_GIVEN ? "is trusted, and grants" : "would grant");
    output_rows(arguments, grants, rule_columns, "Nothing: it only restricts.");
    name_secret_sources(&current->loaded.policy);
    policy_warn(&current->loaded);
    if (file.trust == TRUST_GIVEN)
        return true;
    if (!output_confirm(arguments, error, "Trust it?"))
        return false;
    if (!policy_file_trust(&file, error))
        return false;
    audit_report(AUDIT_POLICY_TRUSTED, NULL, current->project,
                 json_pack("{s:o, s:s}", "path", json_from_text(name), "digest", file.hash));
    puts("Trusted, until it changes.");
    return true;
}

static int trust(const Arguments *arguments, Error *error) {
    AUTO_CURRENT_POLICY CurrentPolicy current = {0};
    const char *named = arguments_word(arguments, 0);
    if (!current_policy_find(arguments, &current, error))
        return COMMAND_FAILED;
    if (!named && !current.project) {
        error_set(error, "this folder is in no project; go to one, or name it with -C");
        return COMMAND_FAILED;
    }
    AUTO_FREE char *path = named ? string_copy(named) : string_format("%s/" PROJECT_POLICY_NAME, current.project);
    if (!arguments_has(arguments, "revoke"))
        return review(arguments, path, &current, error) ? 0 : COMMAND_FAILED;
    if (!policy_file_distrust(path, error))
        return COMMAND_FAILED;
    output_line(stdout, COLOUR_NONE, "%s is no longer trusted.", path);
    return 0;
}

static int suggest(const Arguments *arguments, Error *error) {
    AUTO_CURRENT_POLICY CurrentPolicy current = {0};
    AUTO_DENIALS Denials denials = {0};
    const char *id = arguments_word(arguments, 0);
    if (!id && !current_policy_find(arguments, &current, error))
        return COMMAND_FAILED;
    if (!denials_read(id, current.project ? current.project : "", &denials, error))
        return COMMAND_FAILED;
    PolicyRequest request = {.project = denials.project[0] ? denials.project : NULL};
    if (!policy_load(&request, &current.loaded, error))
        return COMMAND_FAILED;
    AUTO_LIST StringList notes = {0};
    AUTO_JSON *addition = suggest_addition(&denials, &current.loaded, &notes);
    output_json(addition);
    for (size_t i = 0; i < notes.count; i++)
        output_notice("%s", notes.items[i]);
    if (arguments_has(arguments, "json"))
        return 0;
    if (json_object_size(addition))
        output_notice("nothing was changed. The agent chose these; add those that you want to " PROJECT_POLICY_NAME
                      ", then run: sandvault policy trust");
    else
        output_notice("session %s %s", denials.session, notes.count ? "needs no other rule" : "was denied nothing");
    return 0;
}

static int schema(const Arguments *arguments, Error *error) {
    AUTO_JSON *document = policy_schema();
    output_json(document);
    return 0;
}

static const Option show_options[] = {{"seatbelt", 0, NULL, "print the Seatbelt profile that macOS would apply"}, {0}};

static const Command command_show = {
    .name = "show",
    .usage = "[OPTIONS]",
    .summary = "list the merged rules, each with its layer",
    .details = "Give it a session's flags to see that session's policy.",
    .examples = "sandvault policy show\nsandvault policy show --preset node --json\nsandvault policy show --seatbelt",
    .options = {current_policy_options, show_options, json_options, policy_options},
    .run = show,
};

static const Option check_options[] = {{"ceiling", 0, "FILE", "check that this would do as the ceiling"}, {0}};

static const Command command_check = {
    .name = "check",
    .usage = "[OPTIONS] [FILE]",
    .summary = "check one policy file, or all that apply here",
    .details = "It exits 1 if one is missing, malformed or above the administrator's ceiling.",
    .examples = "sandvault policy check\nsandvault policy check ci/policy.json",
    .options = {current_policy_options, check_options, json_options, policy_options},
    .maximum_words = 1,
    .run = check,
};

static const Option trust_options[] = {{"revoke", 0, NULL, "end the trust"}, {0}};

static const Command command_trust = {
    .name = "trust",
    .usage = "[OPTIONS] [FILE]",
    .summary = "see what the project's policy file would grant, and agree",
    .details = "The agent can edit that file, so until you trust it, it can only restrict. Any change ends the trust.",
    .examples = "sandvault policy trust\nsandvault policy trust --yes ci/policy.json",
    .options = {current_policy_options, yes_options, trust_options},
    .maximum_words = 1,
    .run = trust,
};

static const Command command_schema = {
    .name = "schema",
    .usage = "",
    .summary = "print the JSON Schema of a policy file, for editors",
    .examples = "sandvault policy schema > ~/.config/sandvault/policy.schema.json",
    .run = schema,
};

static const Command command_suggest = {
    .name = "suggest",
    .usage = "[OPTIONS] [ID]",
    .summary = "print the smallest addition that would lift a session's denials",
    .details = "It applies nothing. Without an ID it reads the project's latest session.",
    .examples = "sandvault policy suggest\nsandvault policy suggest 3313c5 >extra.json",
    .options = {current_policy_options, json_options},
    .maximum_words = 1,
    .run = suggest,
};

static const Command *const subcommands[] = {
    &command_show, &command_check, &command_trust, &command_suggest, &command_schema, NULL,
};

const Command command_policy = {
    .name = "policy",
    .usage = "COMMAND [OPTIONS]",
    .summary = "show, check and trust what sessions may do",
    .examples = "sandvault policy show\nsandvault policy trust",
    .subcommands = subcommands,
};
