// sandvault secret set|list|remove: the keys that the broker adds to a session's requests.
#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/service.h"
#include "cli/ui/output.h"
#include "lib/base/encoding.h"
#include "lib/base/file.h"
#include "lib/base/prompt.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/keys.h"
#include "lib/proto/login_tokens.h"

// From a terminal, one line that is not shown. Otherwise all of standard input.
static bool read_input(const char *name, Buffer *bytes, Error *error) {
    if (!isatty(STDIN_FILENO))
        return file_read_descriptor(STDIN_FILENO, SECRET_MAX_BYTES, bytes, error);
    AUTO_FREE char *question = string_format("Value of %s (not shown): ", name);
    return prompt_on_input(question, SECRET_MAX_BYTES, bytes, error);
}

static void trim_spaces(Buffer *value) {
    buffer_consume(value, strspn(buffer_text(value), " \t\r\n"));
    while (value->length > 0 && isspace((unsigned char)value->data[value->length - 1]))
        value->data[--value->length] = '\0';
}

static bool read_value(const char *name, Buffer *value, Error *error) {
    AUTO_BUFFER Buffer bytes = {0};
    if (!read_input(name, &bytes, error))
        return error_wrap(error, "the value");
    if (!encoding_decode(buffer_text(&bytes), bytes.length, value, error))
        return error_wrap(error, "the value");
    trim_spaces(value);
    return true;
}

static bool store(const Arguments *arguments, Error *error) {
    const char *name = arguments_word(arguments, 0);
    const char *url_text = arguments_value(arguments, "url");
    // What follows the name is not quoted back, since it is likely to be the value.
    if (arguments->words.count > 1 || strchr(name, '='))
        return error_set(error, "a value on the command line can be seen by other users and stays in your history; "
                                "give the name alone, and the value on standard input or at the prompt");
    if (!key_check_variable(name, NULL, error))
        return false;
    if (!url_text)
        return error_set(
            error, "say where the secret may go, as in: sandvault secret set %s --url https://api.example.com", name);
    BaseUrl url;
    if (!base_url_parse(url_text, &url, error))
        return false;
    // Before the question, so that nobody types a value that cannot be stored.
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return false;
    AUTO_BUFFER Buffer value = {0};
    if (!read_value(name, &value, error))
        return false;
    AUTO_MESSAGE Message request = {.type = REQUEST_SECRET_SET};
    wire_put_text(&request, name);
    wire_put_text(&request, url_text);
    wire_put_text(&request, buffer_text(&value));
    if (!service_call(&service, &request, NULL, error))
        return false;
    if (base_url_is_exposed(&url))
        output_notice("%s goes to %s over plain http, where the network can read it; use https", name, url_text);
    output_line(stdout, COLOUR_NONE, "Stored %s for %s.", name, url_text);
    output_line(stdout, COLOUR_DIM,
                "A session gets it when its agent or its policy names it: "
                "\"secrets\": {\"%s\": {\"url_env\": \"API_URL\"}}",
                name);
    return true;
}

static int set(const Arguments *arguments, Error *error) {
    if (!store(arguments, error))
        return COMMAND_FAILED;
    return 0;
}

// The agent whose login has this name in the list, or NULL if the name is a secret's.
static char *agent_of_login(const char *name) {
    if (!text_ends_with(name, LOGIN_SUFFIX))
        return NULL;
    return string_format("%.*s", (int)(strlen(name) - strlen(LOGIN_SUFFIX)), name);
}

static void warn_of_unusable(const char *name) {
    AUTO_FREE char *agent = agent_of_login(name);
    if (agent)
        output_notice("%s has ended, or cannot be opened; run: sandvault login %s", name, agent);
    else
        output_notice("%s cannot be opened; store it again, or remove it", name);
}

static int list(const Arguments *arguments, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return COMMAND_FAILED;
    AUTO_MESSAGE Message reply = {0};
    if (!service_call(&service, &(Message){.type = REQUEST_SECRET_LIST}, &reply, error))
        return COMMAND_FAILED;
    AUTO_JSON *rows = json_array();
    while (wire_has_more(&reply)) {
        const char *name = wire_get_text(&reply);
        const char *url = wire_get_text(&reply);
        time_t when = (time_t)wire_get_number(&reply, INT64_MAX); // 0 for an organisation's
        AUTO_FREE char *saved = units_format_time(when);
        if (!url[0])
            warn_of_unusable(name);
        json_array_append_new(rows, json_pack("{s:s, s:s?, s:s?}", "name", name, "url", url[0] ? url : NULL, "saved",
                                              when ? saved : NULL));
    }
    output_rows(arguments, rows, (const char *[]){"name", "url", "saved", NULL}, "No secret is stored.");
    return 0;
}

static int remove_one(const Arguments *arguments, Error *error) {
    const char *name = arguments_word(arguments, 0);
    AUTO_FREE char *agent = agent_of_login(name);
    if (agent) {
        error_set(error, "%s is a login; to remove it, run: sandvault logout %s", name, agent);
        return COMMAND_FAILED;
    }
    if (!key_check_variable(name, NULL, error))
        return COMMAND_FAILED;
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return COMMAND_FAILED;
    if (!output_confirm(arguments, error, "Remove the secret %s? It cannot be brought back.", name))
        return COMMAND_FAILED;
    AUTO_MESSAGE Message request = {.type = REQUEST_SECRET_REMOVE};
    wire_put_text(&request, name);
    if (!service_call(&service, &request, NULL, error))
        return COMMAND_FAILED;
    output_line(stdout, COLOUR_NONE, "Removed %s. A session that is running keeps it until it ends.", name);
    return 0;
}

static const Option set_options[] = {{"url", 0, "URL", "the only place that the value may go"}, {0}};

static const Command command_set = {
    .name = "set",
    .usage = "VAR --url URL",
    .summary = "store a key, bound to one URL",
    .details = "The value comes from standard input, or from a prompt that does not show it. It is kept encrypted on\n"
               "the service's side, and no command prints it. Inside a sandbox, VAR holds a placeholder.",
    .examples = "sandvault secret set ANTHROPIC_API_KEY --url https://api.anthropic.com\n"
                "pass show demo | sandvault secret set DEMO_KEY --url https://api.example.com",
    .options = {set_options},
    .minimum_words = 1,
    .maximum_words = SIZE_MAX,
    .run = set,
};

static const Command command_list = {
    .name = "list",
    .usage = "[--json]",
    .summary = "list the names and URLs of your stored keys and logins",
    .examples = "sandvault secret list",
    .options = {json_options},
    .run = list,
};

static const Command command_remove = {
    .name = "remove",
    .usage = "VAR [--yes]",
    .summary = "remove a stored key",
    .examples = "sandvault secret remove DEMO_KEY",
    .options = {yes_options},
    .minimum_words = 1,
    .maximum_words = 1,
    .run = remove_one,
};

const Command command_secret = {
    .name = "secret",
    .usage = "set|list|remove",
    .summary = "store keys that sessions can use but not read",
    .examples = "sandvault secret set DEMO_KEY --url https://api.example.com\nsandvault secret list",
    .subcommands = (const Command *const[]){&command_set, &command_list, &command_remove, NULL},
};
