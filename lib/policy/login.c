#include "lib/policy/login.h"

#include "lib/policy/agent.h"
#include "lib/policy/keys.h"
#include "lib/policy/request.h"

typedef bool TextCheck(const char *text, const json_t *value, Error *error);

static bool check_port(const char *text, const json_t *value, Error *error) {
    return host_parse_port(text, &(uint16_t){0}, error);
}

// `list` and `check` may be NULL.
static bool check_list(const char *name, const json_t *list, TextCheck *check, Error *error) {
    if (list && !agent_check_words(list, error))
        return error_wrap(error, "%s", name);
    for (size_t i = 0; check && i < json_array_size(list); i++)
        if (!check(json_string_value(json_array_get(list, i)), NULL, error))
            return error_wrap(error, "%s", name);
    return true;
}

static bool check_lists(const LoginRules *rules, Error *error) {
    const struct {
        const char *name;
        const json_t *list;
        TextCheck *check;
    } lists[] = {
        {"arguments", rules->arguments, NULL},
        {"ports", rules->ports, check_port},
        {"unless", rules->unless, key_check_variable},
        {"never", rules->never, key_check_request_rule},
        {"keep", rules->keep, NULL},
        {"claims", rules->claims, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (!check_list(lists[i].name, lists[i].list, lists[i].check, error))
            return false;
    return true;
}

static bool check_token_url(const char *text, Error *error) {
    BaseUrl url;
    if (!base_url_parse(text, &url, error))
        return false;
    if (!url.tls || !url.path[0])
        return error_set(error, "must be an https URL with a path, such as https://example.com/oauth/token");
    return true;
}

bool login_rules_read(const json_t *value, LoginRules *rules, Error *error) {
    *rules = (LoginRules){0};
    json_error_t failure;
    int result = json_unpack_ex((json_t *)value, &failure, JSON_STRICT,
                                "{s:o, s?o, s:s, s?o, s:s, s?o, s:s, s?o, s?o, s:s, s:o}", //
                                "arguments", &rules->arguments, "ports", &rules->ports,    //
                                "secret", &rules->secret, "unless", &rules->unless,        //
                                "token_url", &rules->token_url, "never", &rules->never,    //
                                "refresh_placeholder", &rules->refresh_placeholder,        //
                                "keep", &rules->keep, "claims", &rules->claims,            //
                                "file", &rules->file, "contents", &rules->contents);
    if (result != 0)
        return error_set(error,
                         "%s; it needs the texts secret, token_url, refresh_placeholder and file, the list arguments "
                         "and the object contents, and may have the lists ports, unless, never, keep and claims",
                         failure.text);
    if (!key_check_variable(rules->secret, NULL, error))
        return error_wrap(error, "secret");
    if (!check_token_url(rules->token_url, error))
        return error_wrap(error, "token_url");
    if (!secret_check_value(rules->refresh_placeholder, error))
        return error_wrap(error, "refresh_placeholder");
    if (!agent_check_home_path(rules->file, error))
        return error_wrap(error, "file");
    if (!json_is_object(rules->contents))
        return error_set(error, "contents: must be an object, in { }");
    return check_lists(rules, error);
}

bool login_rules_find(const Policy *policy, LoginRules *rules) {
    const Rule *login = rules_find(&policy->agent, "login");
    return login && login_rules_read(login->value, rules, &(Error){0});
}
