#include "common/config/environment.h"

#include <ctype.h>
#include <stdlib.h>

#include "common/config/redact.h"

static const char NAME_LETTERS[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789";

static const char QUOTES[] = "\"'";
static const char MASKED_QUOTES[] = "\xF8\xF9";
static const char EDGE[] = "\xFA"; /* keeps the blank beside it from being trimmed */

static void add_masked(buffer *out, const char *value)
{
    if (isspace((unsigned char)*value))
        buffer_add_text(out, EDGE);
    for (const char *at = value; *at; at++) {
        const char *quote = strchr(QUOTES, *at);
        buffer_add(out, quote ? &MASKED_QUOTES[quote - QUOTES] : at, 1);
    }
    if (isspace((unsigned char)value[strlen(value) - 1]))
        buffer_add_text(out, EDGE);
}

const char *environment_unmask(arena *a, span text)
{
    char *plain = arena_copy_bytes(a, text.data, text.length);
    char *end = plain;
    for (const char *at = plain; *at; at++) {
        const char *mask = strchr(MASKED_QUOTES, *at);
        if (*at != *EDGE)
            *end++ = *(mask ? &QUOTES[mask - MASKED_QUOTES] : at);
    }
    *end = '\0';
    return plain;
}

/* An empty variable counts as unset: "${INBOX}/a.csv" must not quietly become "/a.csv". */
static bool add_variable(config *c, int line, const char *name, const char *fallback, buffer *out)
{
    const char *value = getenv(name);
    if (value && text_valid_length(value, strlen(value)) < strlen(value))
        return config_fail(c, line, "the environment variable %s is not UTF-8 text", name);
    if (value && *value) {
        redact_remember(c, line, name, value);
        add_masked(out, value);
        return true;
    }
    if (fallback) {
        buffer_add_text(out, fallback);
        return true;
    }
    config_fail(c, line, "the environment variable %s is %s", name, value ? "empty" : "not set");
    return config_hint(c,
                       "Export it with a value, or write ${%s:-default}. For the text ${ itself, "
                       "write $${.",
                       name);
}

/* `inside` is what follows a "${". Gives what follows its "}", or NULL after a mistake. */
static const char *add_reference(config *c, const setting *s, const char *inside, buffer *out)
{
    const size_t length = isdigit((unsigned char)*inside) ? 0 : strspn(inside, NAME_LETTERS);
    const bool has_default = strncmp(inside + length, ":-", 2) == 0;
    const char *start = inside + length + (has_default ? 2 : 0);
    const char *end = start;
    /* A default may hold a placeholder, such as {date}. */
    for (size_t depth = 0; has_default && *end && (*end != '}' || depth > 0); end++) {
        if (strncmp(end, "${", 2) == 0)
            break;
        if (*end == '{')
            depth++;
        else if (*end == '}')
            depth--;
    }
    if (length == 0 || *end != '}') {
        config_fail(c, s->line, "\"%s%s\" has a ${ that is neither ${NAME} nor ${NAME:-default}",
                    s->key, s->subject);
        config_hint(c, "A default cannot hold another ${. For the text ${ itself, write $${.");
        return NULL;
    }
    const char *name = arena_copy_bytes(c->a, inside, length);
    const char *fallback = arena_copy_bytes(c->a, start, (size_t)(end - start));
    return add_variable(c, s->line, name, has_default ? fallback : NULL, out) ? end + 1 : NULL;
}

/* As in scheme://user:password@host, or in password=word. */
static bool has_password(const char *text)
{
    if (strcasestr(text, "password="))
        return true;
    const char *scheme_end = strstr(text, "://");
    const char *colon = scheme_end ? strchr(scheme_end + 1, ':') : NULL;
    return colon && strchr(colon, '@');
}

bool environment_expand(config *c, setting *s)
{
    if (!strstr(s->written, "${"))
        return true;
    buffer out = {0};
    const char *at = s->written;
    while (at && *at) {
        if (strncmp(at, "$${", 3) == 0) {
            buffer_add_text(&out, "${");
            at += 3;
        } else if (strncmp(at, "${", 2) == 0) {
            at = add_reference(c, s, at + 2, &out);
        } else {
            buffer_add(&out, at++, 1);
        }
    }
    s->value = buffer_finish(&out, c->a);
    if (!at)
        return false;
    if (!has_password(s->value) || text_equal(s->key, "url") || text_equal(s->key, "connect"))
        return true;
    config_fail(c, s->line, "\"%s%s\" cannot hold a URL with a password", s->key, s->subject);
    return config_hint(c, "Only \"url\" and \"connect\" are kept out of messages and the ledger.");
}

const char *environment_escape(arena *a, const char *text)
{
    buffer out = {0};
    for (const char *at = text; *at; at++) {
        if (strncmp(at, "${", 2) == 0)
            buffer_add_text(&out, "$");
        buffer_add(&out, at, 1);
    }
    return buffer_finish(&out, a);
}
