#include "common/config/redact.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "common/config/environment.h"
#include "common/model/identifier.h"

/* A text this long is no chance part of a word, but joined to one, as a schema's prefix is. */
enum { DISTINCT_BYTES = 6 };

static void add_forms(config *c, int only_line, const char *name, const char *text)
{
    const span whole = {text, strlen(text)};
    const char *const forms[] = {text, config_unquote(c->a, whole),
                                 identifier_normalise(c->a, whole)};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (*forms[i])
            *ARENA_PUSH(c->a, c->secrets, c->secret_count) =
                (config_secret){name, forms[i], only_line};
}

static void add_pieces(config *c, int only_line, const char *name, const char *value,
                       const char *separators)
{
    char *rest = NULL;
    for (const char *piece = strtok_r(arena_copy(c->a, value), separators, &rest); piece;
         piece = strtok_r(NULL, separators, &rest))
        add_forms(c, only_line, name, piece + strspn(piece, " "));
}

void redact_remember(config *c, int line, const char *name, const char *value)
{
    add_forms(c, 0, name, value);
    add_pieces(c, 0, name, value, ",");
    add_pieces(c, line, name, value, ",:=() \t\r\n");
}

static bool splits_word(const char *text, size_t at)
{
    return at > 0 && isalnum((unsigned char)text[at - 1]) && isalnum((unsigned char)text[at]);
}

/* An argument may itself be a sentence, in which a short word between two others is its own. */
static bool stands_alone(const char *text, size_t start, size_t end)
{
    const bool follows_word =
        start > 1 && text[start - 1] == ' ' && isalpha((unsigned char)text[start - 2]);
    if (follows_word && text[end] == ' ' && isalpha((unsigned char)text[end + 1]))
        return false;
    return !splits_word(text, start) && !splits_word(text, end);
}

static const config_secret *longest_at(const config *c, const char *text, size_t at)
{
    const config_secret *found = NULL;
    for (size_t i = 0; i < c->secret_count; i++) {
        const config_secret *s = &c->secrets[i];
        const size_t length = strlen(s->text);
        if (s->only_line != 0 && s->only_line != c->fault_line)
            continue;
        if (strncasecmp(text + at, s->text, length) != 0)
            continue;
        if (length < DISTINCT_BYTES && !stands_alone(text, at, at + length))
            continue;
        if (!found || length > strlen(found->text))
            found = s;
    }
    return found;
}

static void add_redacted(const config *c, buffer *out, span argument)
{
    const char *text = environment_unmask(c->a, argument);
    for (size_t at = 0; text[at];) {
        const config_secret *s = longest_at(c, text, at);
        if (s) {
            buffer_add_text(out, arena_printf(c->a, "${%s}", s->name));
            at += strlen(s->text);
        } else {
            buffer_add(out, text + at++, 1);
        }
    }
}

/* What the format gives up to `end`. */
DV_PRINTF(2, 0)
static span format_up_to(arena *a, const char *format, const char *end, va_list args)
{
    va_list copy;
    va_copy(copy, args);
    char *text = NULL;
    // NOLINTNEXTLINE(clang-diagnostic-format-nonliteral): the start of a checked format
    const int length = vasprintf(&text, arena_copy_bytes(a, format, (size_t)(end - format)), copy);
    va_end(copy);
    if (length < 0)
        return (span){"", 0};
    const span result = {arena_copy(a, text), (size_t)length};
    free(text);
    return result;
}

const char *redact_format(const config *c, const char *format, va_list args)
{
    const span whole = format_up_to(c->a, format, format + strlen(format), args);
    buffer out = {0};
    size_t done = 0;
    for (const char *at = strchr(format, '%'); at; at = strchr(at, '%')) {
        const char *conversion = at + 1 + strspn(at + 1, "-.*0123456789");
        if (*conversion == 's') {
            const size_t start = format_up_to(c->a, format, at, args).length;
            const size_t end = format_up_to(c->a, format, conversion + 1, args).length;
            if (start < done || end < start || end > whole.length)
                break;
            buffer_add(&out, whole.data + done, start - done);
            add_redacted(c, &out, (span){whole.data + start, end - start});
            done = end;
        }
        at = conversion + 1;
    }
    buffer_add(&out, whole.data + done, whole.length - done);
    return buffer_finish(&out, c->a);
}
