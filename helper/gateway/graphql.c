#include "helper/gateway/graphql.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "helper/gateway/body_json.h"
#include "helper/gateway/excerpt.h"
#include "helper/gateway/parameters.h"
#include "lib/base/text.h"

#define BLOCK_QUOTE "\"\"\""
#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
// The last three are parts of numbers, and three dots spread a fragment.
#define PUNCTUATION "{}()[]!$&:=@|+-."

typedef struct {
    const char *at;
    GraphqlRequest *request;
    char closers[GRAPHQL_MAX_DEPTH]; // what ends each bracket that is open
    size_t depth;
    bool in_definition;
    bool is_change;        // this definition is a mutation or a subscription
    size_t changes_before; // how many the request had when this definition began
    char previous;         // the first character of the token before
} Scanner;

bool graphql_is_endpoint(const char *path) {
    static const char *const endpoints[] = {"/graphql", "/graphql/", "/api/graphql", "/api/graphql/", NULL};
    return http_name_in(path, endpoints);
}

void graphql_request_free(GraphqlRequest *request) {
    list_free(&request->changes);
    buffer_free(&request->outline);
}

// Servers disagree on whether these end a line, and so on where a comment ends.
static bool check_characters(const char *document, Error *error) {
    for (const char *at = document; *at; at++) {
        bool is_usual_space = *at == '\t' || *at == '\n' || text_starts_with(at, "\r\n");
        if (iscntrl((unsigned char)*at) && !is_usual_space)
            return error_set(error, "it holds a control character");
    }
    return true;
}

static bool skip_ignored(Scanner *scanner, Error *error) {
    for (;;) {
        scanner->at += strspn(scanner->at, " \t\r\n,");
        if (*scanner->at != '#')
            return true;
        for (; *scanner->at && *scanner->at != '\n'; scanner->at++) {
            // U+0085, U+2028 and U+2029.
            if (text_starts_with(scanner->at, "\xc2\x85") || text_starts_with(scanner->at, "\xe2\x80\xa8") ||
                text_starts_with(scanner->at, "\xe2\x80\xa9"))
                return error_set(error, "a comment holds a line separator of Unicode's");
        }
    }
}

// What follows the string that starts at `at`, or NULL if it has no end.
static const char *skip_plain_string(const char *at) {
    for (at++; *at != '"'; at++) {
        if (*at == '\\')
            at++;
        if (*at == '\0' || *at == '\n')
            return NULL;
    }
    return at + 1;
}

// The same. Servers disagree on a backslash before the quotes, which is meant to escape them, so that has no end
// either.
static const char *skip_block_string(const char *at) {
    const char *end = strstr(at + strlen(BLOCK_QUOTE), BLOCK_QUOTE);
    if (!end || end[-1] == '\\')
        return NULL;
    return end + strlen(BLOCK_QUOTE);
}

static void separate_words(Scanner *scanner) {
    if (scanner->previous && strchr(WORD_CHARACTERS "\")}", scanner->previous))
        buffer_append_text(&scanner->request->outline, " ");
}

static bool take_string(Scanner *scanner, Error *error) {
    const char *start = scanner->at;
    const char *end = text_starts_with(start, BLOCK_QUOTE) ? skip_block_string(start) : skip_plain_string(start);
    if (!end || *end == '"')
        return error_set(error, "it is not clear where a string ends");
    if (scanner->depth == 0)
        return error_set(error, "a string stands outside every operation");
    separate_words(scanner);
    AUTO_FREE char *shown = excerpt_of_string(start + 1, (size_t)(end - start) - strlen("\"\""));
    text_append(&scanner->request->outline, "\"%s\"", shown);
    scanner->at = end;
    return true;
}

static void start_definition(Scanner *scanner, bool is_change) {
    scanner->in_definition = true;
    scanner->is_change = is_change;
    scanner->changes_before = scanner->request->changes.count;
}

static bool take_outer_word(Scanner *scanner, const char *word, Error *error) {
    bool names_change = strcmp(word, "mutation") == 0 || strcmp(word, "subscription") == 0;
    if (scanner->in_definition && names_change)
        return error_set(error, "the word %s is out of place", word);
    if (scanner->in_definition)
        return true;
    if (!names_change && strcmp(word, "query") != 0 && strcmp(word, "fragment") != 0)
        return error_set(error, "'%.40s' starts no operation or fragment", word);
    start_definition(scanner, names_change);
    return true;
}

static bool is_at_top_of_change(const Scanner *scanner) {
    return scanner->is_change && scanner->depth == 1 && scanner->closers[0] == '}';
}

static bool take_word(Scanner *scanner, Error *error) {
    AUTO_FREE char *word = string_format("%.*s", (int)strspn(scanner->at, WORD_CHARACTERS), scanner->at);
    scanner->at += strlen(word);
    separate_words(scanner);
    buffer_append_text(&scanner->request->outline, word);
    if (scanner->depth == 0)
        return take_outer_word(scanner, word, error);
    if (!skip_ignored(scanner, error))
        return false;
    // An alias is the agent's own word, so it must not pass for what the mutation does.
    bool is_alias = *scanner->at == ':';
    bool is_directive = scanner->previous == '@';
    if (is_at_top_of_change(scanner) && !is_alias && !is_directive)
        list_add(&scanner->request->changes, word);
    return true;
}

static bool open_bracket(Scanner *scanner, char closer, Error *error) {
    if (scanner->depth == GRAPHQL_MAX_DEPTH)
        return error_set(error, "it nests more than %d deep", GRAPHQL_MAX_DEPTH);
    scanner->closers[scanner->depth++] = closer;
    return true;
}

static bool close_bracket(Scanner *scanner, char closer, Error *error) {
    if (scanner->depth == 0 || scanner->closers[scanner->depth - 1] != closer)
        return error_set(error, "its brackets do not match");
    scanner->depth--;
    if (scanner->depth > 0 || closer != '}')
        return true;
    scanner->in_definition = false;
    if (scanner->is_change && scanner->request->changes.count == scanner->changes_before)
        return error_set(error, "a mutation has no field");
    return true;
}

static bool take_punctuation(Scanner *scanner, Error *error) {
    char mark = *scanner->at++;
    if (!strchr(PUNCTUATION, mark))
        return error_set(error, "it holds a character that GraphQL does not have");
    if (!scanner->in_definition && mark != '{')
        return error_set(error, "'%c' starts no operation or fragment", mark);
    // A bare selection is a query.
    if (!scanner->in_definition)
        start_definition(scanner, false);
    if (mark == '.' && is_at_top_of_change(scanner))
        return error_set(error, "a mutation takes its top fields from a fragment");
    if (mark == '$')
        separate_words(scanner);
    buffer_append(&scanner->request->outline, &mark, 1);
    if (mark == '{')
        return open_bracket(scanner, '}', error);
    if (mark == '(')
        return open_bracket(scanner, ')', error);
    if (mark == '[')
        return open_bracket(scanner, ']', error);
    if (strchr("})]", mark))
        return close_bracket(scanner, mark, error);
    return true;
}

static bool take_token(Scanner *scanner, Error *error) {
    if (*scanner->at == '"')
        return take_string(scanner, error);
    if (strchr(WORD_CHARACTERS, *scanner->at))
        return take_word(scanner, error);
    return take_punctuation(scanner, error);
}

bool graphql_read_document(const char *document, GraphqlRequest *request, Error *error) {
    if (!check_characters(document, error))
        return false;
    Scanner scanner = {.at = document, .request = request};
    // `gh api -F query=@FILE` sends the file as it was saved.
    if (text_starts_with(document, BYTE_ORDER_MARK))
        scanner.at += strlen(BYTE_ORDER_MARK);
    for (;;) {
        if (!skip_ignored(&scanner, error))
            return false;
        char first = *scanner.at;
        if (!first)
            break;
        if (!take_token(&scanner, error))
            return false;
        scanner.previous = first;
    }
    if (scanner.in_definition || !scanner.previous)
        return error_set(error, "it is empty or cut short");
    return true;
}

// Any other member, such as the hash of a persisted query, could make the server run what is not in the document.
static bool check_member(const char *name, Error *error) {
    if (strcmp(name, "query") == 0 || strcmp(name, "variables") == 0 || strcmp(name, "operationName") == 0)
        return true;
    return error_set(error, "it has '%.40s', and only query, variables and operationName are known", name);
}

// Every operation in the document counts, whichever of them operationName picks.
static bool read_object(json_t *object, GraphqlRequest *request, Error *error) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object, name, value) {
        if (!check_member(name, error))
            return false;
    }
    const char *document = json_string_value(json_object_get(object, "query"));
    if (!document)
        return error_set(error, "it has no document in 'query'");
    if (request->outline.length > 0)
        buffer_append_text(&request->outline, "; ");
    if (!graphql_read_document(document, request, error))
        return false;
    json_t *variables = json_object_get(object, "variables");
    if (!variables)
        return true;
    AUTO_FREE char *shown = excerpt_of_json(variables);
    text_append(&request->outline, " with %s", shown);
    return true;
}

static bool read_batch(json_t *batch, GraphqlRequest *request, Error *error) {
    size_t count = json_array_size(batch);
    if (count == 0 || count > GRAPHQL_MAX_BATCH)
        return error_set(error, "a batch must have 1 to %d members", GRAPHQL_MAX_BATCH);
    for (size_t i = 0; i < count; i++)
        if (!read_object(json_array_get(batch, i), request, error))
            return false;
    return true;
}

// Under another type, the same bytes could be read as a form that holds another document.
static bool check_headers(const HttpHead *head, Error *error) {
    static const char *const types[] = {"application/json", "application/json; charset=utf-8",
                                        "application/json;charset=utf-8", NULL};
    if (http_header(head, "content-encoding"))
        return error_set(error, "it has a Content-Encoding");
    bool is_json = http_header(head, "content-type") != NULL;
    for (size_t i = 0; i < head->names.count; i++)
        if (strcasecmp(head->names.items[i], "content-type") == 0 && !http_name_in(head->values.items[i], types))
            is_json = false;
    if (!is_json)
        return error_set(error, "its Content-Type is not application/json");
    return true;
}

static bool read_body(const HttpHead *head, const Buffer *body, GraphqlRequest *request, Error *error) {
    if (!check_headers(head, error))
        return false;
    if (body->length > GRAPHQL_MAX_BYTES)
        return error_set(error, "it has more than %d KiB", GRAPHQL_MAX_BYTES >> 10);
    AUTO_JSON *parsed = body_json_parse(body, error);
    if (!parsed)
        return false;
    if (json_is_array(parsed))
        return read_batch(parsed, request, error);
    return read_object(parsed, request, error);
}

static bool read_url(const char *query, GraphqlRequest *request, Error *error) {
    // Some servers split a query at semicolons too.
    AUTO(parameters_free) Parameters parameters = {0};
    if (strchr(query, ';') || !parameters_parse(query, &parameters))
        return error_set(error, "the query of its URL is malformed");
    AUTO_JSON *object = json_object();
    for (size_t i = 0; i < parameters.names.count; i++) {
        const char *name = parameters.names.items[i];
        if (!check_member(name, error))
            return false;
        if (json_object_get(object, name))
            return error_set(error, "its URL has '%s' twice", name);
        if (json_object_set_new(object, name, json_string(parameters.values.items[i])) != 0)
            return error_set(error, "its URL is not UTF-8");
    }
    return read_object(object, request, error);
}

bool graphql_read_request(const HttpHead *head, const char *query, const Buffer *body, GraphqlRequest *request,
                          Error *error) {
    if (query[0] && body->length > 0)
        return error_set(error, "it has both a body and a query in its URL");
    if (query[0])
        return read_url(query + 1, request, error);
    return read_body(head, body, request, error);
}
