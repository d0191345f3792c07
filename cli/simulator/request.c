#include "cli/simulator/request.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "cli/simulator/predicate.h"
#include "lib/base/text.h"

#define WHAT_WORKS                                                                                                     \
    "these work: list [-j] [devices|devicetypes|runtimes|pairs] [TEXT]; boot DEVICE; install DEVICE PATH.app; "        \
    "launch [--console] DEVICE BUNDLE_ID [ARGUMENTS]; io DEVICE screenshot FILE; spawn DEVICE log show|stream "        \
    "[OPTIONS]; shutdown DEVICE|all"

enum { MAX_WORDS = 64, MAX_WORD_BYTES = 1024, MAX_NAME_BYTES = 200 };

// In the order of SimctlVerb. The operands are the words that are no options.
static const struct {
    const char *name;
    size_t least_operands, most_operands;
} verbs[] = {
    {"list", 0, 4}, {"boot", 1, 1},  {"install", 2, 2},  {"launch", 2, MAX_WORDS},
    {"io", 3, 3},   {"spawn", 3, 3}, {"shutdown", 1, 1},
};

typedef enum { VALUE_NONE, VALUE_CHOICE, VALUE_TIME, VALUE_PROCESS, VALUE_PREDICATE } ValueKind;

typedef struct {
    SimctlVerb verb;
    const char *name;
    ValueKind value;
    const char *choices;
} SimctlOption;

static const SimctlOption options[] = {
    {VERB_LIST, "-j"},
    {VERB_LIST, "--json"},
    {VERB_LIST, "-v"},
    {VERB_LAUNCH, "--console"},
    {VERB_LAUNCH, "--console-pty"},
    {VERB_LAUNCH, "--terminate-running-process"},
    {VERB_SCREENSHOT, "--type", VALUE_CHOICE, "png jpeg tiff bmp gif"},
    {VERB_SCREENSHOT, "--mask", VALUE_CHOICE, "ignored alpha black"},
    {VERB_SCREENSHOT, "--display", VALUE_CHOICE, "internal external"},
    {VERB_LOG, "--info"},
    {VERB_LOG, "--debug"},
    {VERB_LOG, "--source"},
    {VERB_LOG, "--level", VALUE_CHOICE, "default info debug"},
    {VERB_LOG, "--style", VALUE_CHOICE, "default compact json ndjson syslog"},
    {VERB_LOG, "--color", VALUE_CHOICE, "auto always none"},
    {VERB_LOG, "--last", VALUE_TIME},
    {VERB_LOG, "--start", VALUE_TIME},
    {VERB_LOG, "--end", VALUE_TIME},
    {VERB_LOG, "--timeout", VALUE_TIME},
    {VERB_LOG, "--process", VALUE_PROCESS},
    {VERB_LOG, "--predicate", VALUE_PREDICATE},
};

bool simctl_is_plain(const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < 0x80 && !isalnum(*at) && !strchr(" ._-+,()", *at))
            return false;
    return text[0] && !strchr("-.", text[0]) && strlen(text) <= MAX_NAME_BYTES;
}

bool simctl_is_bundle_id(const char *text) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at >= 0x80 || strchr(" +,()", *at))
            return false;
    return simctl_is_plain(text);
}

static bool is_one_of(const char *word, const char *choices) {
    AUTO_LIST StringList all = {0};
    list_split(&all, choices, ' ');
    return list_contains(&all, word);
}

// Such as 5m, or 2026-01-31 09:30:00.
static bool is_time(const char *text) {
    return isdigit((unsigned char)text[0]) && !text[strspn(text, "0123456789smhd-+: ")];
}

static bool take_value(SimctlRequest *request, const SimctlOption *option, const char *value, Error *error) {
    if (option->value == VALUE_PREDICATE) {
        if (!predicate_check(value, error))
            return error_wrap(error, "--predicate");
        list_add(&request->filters, value);
        return true;
    }
    // `log` might show this process as well as what the predicate chooses, so the option becomes part of that.
    if (option->value == VALUE_PROCESS) {
        if (!simctl_is_plain(value))
            return error_set(error, "--process takes the name or the ID of a process");
        bool is_id = !value[strspn(value, "0123456789")];
        list_adopt(&request->filters,
                   is_id ? string_format("processID == %s", value) : string_format("process == \"%s\"", value));
        return true;
    }
    if (option->value == VALUE_TIME && !is_time(value))
        return error_set(error, "%s takes a time, such as 5m or \"2026-01-31 09:30:00\"", option->name);
    if (option->value == VALUE_CHOICE && !is_one_of(value, option->choices))
        return error_set(error, "%s takes one of: %s", option->name, option->choices);
    // Each program gets the spelling that its own help has.
    if (request->verb != VERB_LOG) {
        list_adopt(&request->options, string_format("%s=%s", option->name, value));
        return true;
    }
    list_add(&request->options, option->name);
    list_add(&request->options, value);
    return true;
}

static const SimctlOption *find_option(SimctlVerb verb, const char *name, Error *error) {
    AUTO_BUFFER Buffer known = {0};
    for (const SimctlOption *option = options; option < options + COUNT_OF(options); option++) {
        if (option->verb != verb)
            continue;
        if (strcmp(option->name, name) == 0)
            return option;
        text_append(&known, " %s", option->name);
    }
    error_set(error, "simctl %s takes no %.100s in a sandbox; its options are:%s", verbs[verb].name, name,
              known.length ? known.data : " none");
    return NULL;
}

// Takes the option at **word, and leaves *word on the last word used.
static bool take_option(SimctlRequest *request, char *const **word, Error *error) {
    size_t length = strcspn(**word, "=");
    const char *value = (**word)[length] ? **word + length + 1 : NULL;
    AUTO_FREE char *name = string_format("%.*s", (int)length, **word);
    const SimctlOption *option = find_option(request->verb, name, error);
    if (!option)
        return false;
    if (option->value == VALUE_NONE) {
        if (value)
            return error_set(error, "%s takes no value", name);
        list_add(&request->options, option->name);
        return true;
    }
    if (!value)
        value = *++*word;
    if (!value)
        return error_set(error, "%s needs a value", name);
    return take_value(request, option, value, error);
}

static bool take_words(SimctlRequest *request, char *const *word, StringList *operands, Error *error) {
    for (; *word; word++) {
        bool is_for_app = request->verb == VERB_LAUNCH && operands->count >= 2;
        bool is_option = (*word)[0] == '-' && (*word)[1] && !is_for_app;
        if (!is_option)
            list_add(operands, *word);
        else if (!take_option(request, &word, error))
            return false;
    }
    return true;
}

// For an app, -Name sets a default. None of simctl's own options starts with a capital.
static bool take_arguments(SimctlRequest *request, char *const *word, Error *error) {
    for (; *word; word++) {
        bool names_default = request->verb == VERB_LAUNCH && (*word)[0] == '-' && isupper((unsigned char)(*word)[1]);
        if (!simctl_is_plain(names_default ? *word + 1 : *word))
            return error_set(error,
                             "'%.100s' cannot be passed to simctl: use letters, digits, spaces and ._-+,() with no "
                             "dash first, or for an app -Name VALUE",
                             *word);
        list_add(&request->arguments, *word);
    }
    return true;
}

static bool refuse(const StringList *words, Error *error) {
    AUTO_FREE char *typed = text_quote_words(words);
    return error_set(error, "`simctl %.200s` does not work in a sandbox; " WHAT_WORKS, typed);
}

// Whether the operands are as many as the verb takes, with its fixed words in their places.
static bool has_form(SimctlVerb verb, const StringList *operands) {
    if (operands->count == 0)
        return verb == VERB_LIST;
    if (operands->count < verbs[verb].least_operands || operands->count > verbs[verb].most_operands)
        return false;
    if (verb == VERB_SCREENSHOT)
        return strcmp(operands->items[1], "screenshot") == 0;
    if (verb == VERB_LOG)
        return strcmp(operands->items[1], "log") == 0 && is_one_of(operands->items[2], "show stream");
    return true;
}

// `io` and `spawn` each do many things. One that is not bridged gets the list of commands, whatever its options are.
static bool find_verb(const StringList *words, SimctlVerb *verb) {
    for (size_t i = 0; words->count > 0 && i < COUNT_OF(verbs); i++) {
        if (strcmp(verbs[i].name, words->items[0]) != 0)
            continue;
        *verb = (SimctlVerb)i;
        if (*verb == VERB_SCREENSHOT)
            return list_contains(words, "screenshot");
        return *verb != VERB_LOG || list_contains(words, "log");
    }
    return false;
}

bool simctl_request_parse(const StringList *words, SimctlRequest *request, Error *error) {
    for (size_t i = 0; i < words->count; i++)
        if (i == MAX_WORDS || strlen(words->items[i]) > MAX_WORD_BYTES)
            return error_set(error, "simctl takes at most %d words of %d bytes here", MAX_WORDS, MAX_WORD_BYTES);
    if (!find_verb(words, &request->verb))
        return refuse(words, error);
    AUTO_LIST StringList operands = {0};
    if (!take_words(request, words->items + 1, &operands, error))
        return false;
    if (!has_form(request->verb, &operands))
        return refuse(words, error);
    if (operands.count == 0)
        return true;
    if (request->verb == VERB_LIST)
        return take_arguments(request, operands.items, error);
    request->device = string_copy(operands.items[0]);
    request->subject = string_copy(operands.items[verbs[request->verb].least_operands - 1]);
    if (request->verb != VERB_LAUNCH)
        return true;
    if (!simctl_is_bundle_id(request->subject))
        return error_set(error, "'%.100s' is not a bundle ID", request->subject);
    return take_arguments(request, operands.items + 2, error);
}

void simctl_request_free(SimctlRequest *request) {
    free(request->device);
    free(request->subject);
    list_free(&request->options);
    list_free(&request->arguments);
    list_free(&request->filters);
    *request = (SimctlRequest){0};
}
