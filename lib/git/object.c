#include "lib/git/object.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

#define DIGITS "0123456789"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64, ZONE_DIGITS = 4 };

size_t git_object_id_width(const char *text) {
    size_t width = strspn(text, DIGITS "abcdef");
    return width == SHA1_DIGITS || width == SHA256_DIGITS ? width : 0;
}

// If the line at `*at` is the header `name`, moves past it and returns its value. Else NULL.
static char *take_header(const char **at, const char *name) {
    const char *line_end = strchr(*at, '\n');
    if (!line_end || !text_starts_with(*at, name) || (*at)[strlen(name)] != ' ')
        return NULL;
    const char *value = *at + strlen(name) + 1;
    *at = line_end + 1;
    return string_format("%.*s", (int)(line_end - value), value);
}

static char *take_id(const char **at, const char *name) {
    AUTO_FREE char *id = take_header(at, name);
    if (!id || !id[0] || git_object_id_width(id) != strlen(id))
        return NULL;
    return TAKE(id);
}

// Such as " 1700000000 +0100".
static bool is_date(const char *text) {
    if (text[0] != ' ')
        return false;
    size_t seconds = strspn(text + 1, DIGITS);
    const char *zone = text + 1 + seconds;
    if (seconds == 0 || !(text_starts_with(zone, " +") || text_starts_with(zone, " -")))
        return false;
    zone += strlen(" +");
    return strspn(zone, DIGITS) == ZONE_DIGITS && !zone[ZONE_DIGITS];
}

// The header's value is "Name <address>" and a date. Returns it without the date.
static char *take_identity(const char **at, const char *name) {
    AUTO_FREE char *identity = take_header(at, name);
    char *opening = identity ? strpbrk(identity, "<>") : NULL;
    if (!opening || *opening != '<')
        return NULL;
    char *closing = strpbrk(opening + 1, "<>");
    if (!closing || *closing != '>' || !is_date(closing + 1))
        return NULL;
    closing[1] = '\0';
    return TAKE(identity);
}

// Git and other clients add headers such as "encoding" and "mergetag". A line that starts with a blank continues one.
static bool skip_further_headers(const char **at) {
    static const char *const refused[] = {"tree ", "parent ", "author ", "committer ", "gpgsig"};
    if (**at == ' ')
        return false;
    while (**at != '\n') {
        for (size_t i = 0; i < COUNT_OF(refused); i++)
            if (text_starts_with(*at, refused[i]))
                return false;
        size_t name_length = strspn(*at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "-_:");
        const char *line_end = strchr(*at, '\n');
        if ((*at)[name_length] != ' ' || !line_end)
            return false;
        *at = line_end + 1;
    }
    return true;
}

static bool take_commit_headers(const char **at, GitObject *object) {
    object->type = "commit";
    object->target = take_id(at, "tree");
    if (!object->target)
        return false;
    while (text_starts_with(*at, "parent ")) {
        AUTO_FREE char *parent = take_id(at, "parent");
        if (!parent)
            return false;
    }
    object->author = take_identity(at, "author");
    if (!object->author)
        return false;
    AUTO_FREE char *committer = take_identity(at, "committer");
    if (!committer)
        return false;
    return skip_further_headers(at);
}

static bool is_type(const char *text) {
    static const char *const types[] = {"commit", "tag", "tree", "blob"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(text, types[i]) == 0)
            return true;
    return false;
}

static bool take_tag_headers(const char **at, GitObject *object) {
    object->type = "tag";
    object->target = take_id(at, "object");
    if (!object->target)
        return false;
    AUTO_FREE char *type = take_header(at, "type");
    if (!type || !is_type(type))
        return false;
    object->name = take_header(at, "tag");
    if (!object->name || !object->name[0])
        return false;
    object->author = take_identity(at, "tagger");
    return object->author != NULL;
}

// Ends it before the first character that does not fit. `text` may be NULL.
static void cut(char *text) {
    if (text)
        text[text_fit(text, strlen(text), GIT_OBJECT_MAX_FIELD_BYTES)] = '\0';
}

bool git_object_parse(const Buffer *payload, GitObject *object, Error *error) {
    const char *at = buffer_text(payload);
    if (payload->length > GIT_OBJECT_MAX_BYTES)
        return error_set(error, "a commit or tag to be signed may have at most 1M");
    if (text_starts_with(at, "certificate version "))
        return error_set(error, "a push certificate is never signed; push without --signed");
    bool has_nul = strlen(at) != payload->length;
    bool is_tag = text_starts_with(at, "object ");
    bool has_headers = is_tag ? take_tag_headers(&at, object) : take_commit_headers(&at, object);
    if (has_nul || !has_headers || *at != '\n')
        return error_set(error, "only a well-formed commit or tag is signed, and this is neither");
    // Git passes over blank lines too.
    const char *subject = at + strspn(at, " \t\r\n");
    object->subject = string_format("%.*s", (int)strcspn(subject, "\n"), subject);
    cut(object->subject);
    cut(object->author);
    cut(object->name);
    return true;
}

void git_object_free(GitObject *object) {
    free(object->target);
    free(object->name);
    free(object->author);
    free(object->subject);
}
