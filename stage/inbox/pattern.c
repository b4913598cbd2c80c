/* A pattern's text becomes a list of tokens, for pattern_match.c. */
#include "stage/inbox/pattern.h"

#include "common/base/address.h"
#include "common/base/compression.h"
#include "stage/inbox/pattern_token.h"

typedef struct {
    arena *arena;
    pattern_token *tokens;
    size_t count;
    unsigned fields; /* a bit for each date_field */
} pattern_builder;

static void add_token(pattern_builder *b, pattern_token token)
{
    *ARENA_PUSH(b->arena, b->tokens, b->count) = token;
    if (token.kind == TOKEN_NUMBER || token.kind == TOKEN_MONTH_NAME || token.kind == TOKEN_DATE)
        b->fields |= 1U << token.field;
}

static void add_letter(pattern_builder *b, const char *at)
{
    pattern_token *last = b->count > 0 ? &b->tokens[b->count - 1] : NULL;
    if (*at != '/' && last && last->kind == TOKEN_TEXT && last->text.data + last->text.length == at)
        last->text.length++;
    else
        add_token(b,
                  (pattern_token){.kind = *at == '/' ? TOKEN_SLASH : TOKEN_TEXT, .text = {at, 1}});
}

static bool add_directive(pattern_builder *b, char letter, bool unpadded)
{
    static const struct {
        char letter;
        date_field field;
        size_t digits;
    } NUMBERS[] = {{'Y', YEAR, 4}, {'y', YEAR, 2},   {'m', MONTH, 2},  {'d', DAY, 2},
                   {'H', HOUR, 2}, {'M', MINUTE, 2}, {'S', SECOND, 2}, {'j', DAY_OF_YEAR, 3}};
    for (size_t i = 0; i < COUNT_OF(NUMBERS); i++)
        if (NUMBERS[i].letter == letter) {
            add_token(b, (pattern_token){
                             TOKEN_NUMBER, {0}, NUMBERS[i].field, NUMBERS[i].digits, unpadded});
            return true;
        }
    if (letter == 'b' || letter == 'B')
        add_token(b, (pattern_token){.kind = TOKEN_MONTH_NAME, .field = MONTH});
    return letter == 'b' || letter == 'B';
}

static bool add_format(pattern_builder *b, const char *at, const char *end)
{
    for (; at < end; at++) {
        if (*at != '%' || *++at == '%') {
            add_letter(b, at);
        } else if (*at == 'F' || *at == 'T') {
            for (const char *c = *at == 'F' ? "Y-m-d" : "H:M:S"; *c; c++)
                if (!add_directive(b, *c, false))
                    add_letter(b, c);
        } else {
            const bool unpadded = *at == '-';
            at += unpadded;
            if (!add_directive(b, *at, unpadded))
                return false;
        }
    }
    return true;
}

static bool add_placeholder(pattern_builder *b, const char *at, const char *end)
{
    static const char *const PLAIN[] = {[TOKEN_FILE] = "{file}", "{part}", "{date}"};
    for (token_kind kind = TOKEN_FILE; kind <= TOKEN_DATE; kind++)
        if (strncmp(at, PLAIN[kind], strlen(PLAIN[kind])) == 0) {
            add_token(b, (pattern_token){.kind = kind, .field = YEAR});
            return true;
        }
    const char *format = at + strlen("{date:");
    return strncmp(at, "{date:", strlen("{date:")) == 0 &&
           memchr(format, '%', (size_t)(end - format)) && add_format(b, format, end);
}

/* Makes the ending, such as .csv or .csv.gz, a token of its own, since its case does not count. */
static void split_ending(pattern_builder *b)
{
    if (b->count == 0 || b->tokens[b->count - 1].kind != TOKEN_TEXT)
        return;
    const span text = b->tokens[b->count - 1].text;
    const char *end = text.data + text.length;
    const char *dot = memrchr(text.data, '.', text.length);
    if (compression_of_name(text) != COMPRESSION_NONE) {
        const char *earlier = memrchr(text.data, '.', (size_t)(dot - text.data));
        dot = earlier ? earlier : dot;
    }
    if (!dot)
        return;
    b->tokens[b->count - 1].text.length = (size_t)(dot - text.data);
    b->count -= dot == text.data;
    add_token(b, (pattern_token){.kind = TOKEN_ENDING, .text = {dot, (size_t)(end - dot)}});
}

static bool add_tokens(pattern_builder *b, const char *text, const char *at, dv_error *err)
{
    for (; *at; at++) {
        const char *end = *at == '{' ? strchr(at, '}') : NULL;
        if (*at == '{' && !(end && add_placeholder(b, at, end))) {
            error_set(err, DV_USAGE, "pattern \"%s\" has an unknown placeholder", text);
            return error_hint(
                err,
                "Use {date}, {part}, or {date:FORMAT} with %%Y %%y %%m %%b %%d %%j %%H %%M %%S.");
        }
        if (end)
            at = end;
        else if (*at != '*')
            add_letter(b, at);
        else if (at[1] != '*')
            add_token(b, (pattern_token){.kind = TOKEN_STAR});
    }
    split_ending(b);
    if (b->count == 0 || b->tokens[b->count - 1].kind == TOKEN_SLASH) {
        error_set(err, DV_USAGE, "pattern \"%s\" names no file", text);
        return error_hint(err, "End it with a name such as customer_{date}.csv or *.csv.");
    }
    if (b->fields && !(b->fields & 1U << YEAR))
        return error_set(err, DV_USAGE, "the date in pattern \"%s\" has no year", text);
    if (b->count > TOKEN_LIMIT)
        return error_set(err, DV_USAGE, "pattern \"%s\" is too long", text);
    return true;
}

const pattern *pattern_compile(arena *a, const char *text, dv_error *err)
{
    return pattern_compile_with_parts(a, text, (names){0}, err);
}

const pattern *pattern_compile_with_parts(arena *a, const char *text, names parts, dv_error *err)
{
    const char *fixed = arena_copy_bytes(a, text, strcspn(text, "*{"));
    const char *rest = text + (address_base_name(fixed) - fixed);
    pattern_builder b = {.arena = a};
    if (!add_tokens(&b, text, rest, err))
        return NULL;
    pattern *p = ARENA_NEW(a, pattern, 1);
    const span prefix =
        b.count > 0 && b.tokens[0].kind == TOKEN_TEXT ? b.tokens[0].text : (span){0};
    *p = (pattern){.text = text,
                   .folder = arena_copy_bytes(a, text, (size_t)(rest - text)),
                   .prefix = arena_copy_bytes(a, prefix.data, prefix.length),
                   .parts = parts,
                   .has_date = b.fields != 0,
                   .tokens = b.tokens,
                   .token_count = b.count};
    for (size_t i = 0; i < b.count; i++) {
        p->depth += b.tokens[i].kind == TOKEN_SLASH;
        p->has_part |= b.tokens[i].kind == TOKEN_PART;
        p->has_file |= b.tokens[i].kind == TOKEN_FILE;
        p->has_star |= b.tokens[i].kind == TOKEN_STAR;
    }
    return p;
}

static const pattern *compile_setting(arena *a, const char *text)
{
    return text ? pattern_compile(a, text, &(dv_error){0}) : NULL;
}

bool pattern_has_date(arena *a, const char *text)
{
    const pattern *p = compile_setting(a, text);
    return p && p->has_date;
}

bool pattern_has_part(arena *a, const char *text)
{
    const pattern *p = compile_setting(a, text);
    return p && p->has_part;
}

bool pattern_covers_all_parts(arena *a, const char *text)
{
    const pattern *p = compile_setting(a, text);
    return p && !p->has_file && !p->has_part;
}

const pattern *pattern_with_any_part(arena *a, const pattern *p)
{
    pattern_token *tokens = ARENA_NEW(a, pattern_token, p->token_count);
    for (size_t i = 0; i < p->token_count; i++)
        tokens[i] =
            p->tokens[i].kind == TOKEN_PART ? (pattern_token){.kind = TOKEN_STAR} : p->tokens[i];
    pattern *any = ARENA_NEW(a, pattern, 1);
    *any = *p;
    any->tokens = tokens;
    any->parts = (names){0};
    any->has_star |= p->has_part;
    any->has_part = false;
    return any;
}
