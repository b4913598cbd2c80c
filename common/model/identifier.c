#include "common/model/identifier.h"

#include <stdlib.h>
#include <utf8proc.h>

enum { DIGEST_DIGITS = 8 };

static const char *const RESERVED[] = {
    "load_dts",    "load_end_dts", "extract_dts", "record_source", "batch_id",
    "line_number", "hashdiff",     "is_deleted",  "sub_sequence",  "valid_from",
    "valid_to",    "is_current",   "is_inferred", "ctid",          "xmin",
    "xmax",        "cmin",         "cmax",        "tableoid",
};

typedef enum { CHAR_WORD, CHAR_MARK, CHAR_INVISIBLE, CHAR_SEPARATOR } char_role;

static char_role role_of(utf8proc_int32_t code)
{
    const utf8proc_category_t category = utf8proc_category(code);
    if (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME)
        return CHAR_MARK;
    if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO)
        return CHAR_WORD;
    return category == UTF8PROC_CATEGORY_CF ? CHAR_INVISIBLE : CHAR_SEPARATOR;
}

/* `text` is valid UTF-8. */
static char *composed(arena *a, char *text)
{
    const char *at = text;
    while ((signed char)*at > 0)
        at++;
    char *nfc = *at ? (char *)utf8proc_NFC((const utf8proc_uint8_t *)text) : NULL;
    if (nfc)
        text = arena_copy(a, nfc);
    free(nfc);
    return text;
}

const char *identifier_normalise(arena *a, span text)
{
    char *valid = arena_copy_bytes(a, text.data, text.length);
    text_repair(valid, text.length);
    buffer name = {0};
    bool in_word = false;
    for (const char *at = composed(a, valid); *at;) {
        utf8proc_int32_t code = 0;
        at += utf8proc_iterate((const utf8proc_uint8_t *)at, -1, &code);
        const char_role role = role_of(code);
        if (role == CHAR_SEPARATOR)
            in_word = false;
        if (role != CHAR_WORD && !(role == CHAR_MARK && in_word))
            continue;
        if (!in_word && name.length > 0)
            buffer_add_text(&name, "_");
        in_word = true;
        utf8proc_uint8_t bytes[4];
        buffer_add(&name, bytes, (size_t)utf8proc_encode_char(utf8proc_tolower(code), bytes));
    }
    /* A small letter may compose with a mark that its capital does not. */
    return composed(a, buffer_finish(&name, a));
}

static const char *shortened(arena *a, const char *name)
{
    int kept = IDENTIFIER_MAX_BYTES - DIGEST_DIGITS - 1;
    while (((unsigned char)name[kept] & 0xC0) == 0x80)
        kept--;
    if (name[kept - 1] == '_')
        kept--;
    return arena_printf(a, "%.*s_%.*s", kept, name, DIGEST_DIGITS, text_digest(a, name));
}

const char *identifier_column(arena *a, span header)
{
    const char *name = identifier_normalise(a, header);
    for (size_t i = 0; i < COUNT_OF(RESERVED); i++)
        if (strcmp(name, RESERVED[i]) == 0)
            return identifier_set_apart(a, name);
    return strlen(name) > IDENTIFIER_MAX_BYTES ? shortened(a, name) : name;
}

const char *identifier_set_apart(arena *a, const char *name)
{
    return arena_printf(a, "%s_src", name);
}

const char *identifier_before_set_apart(arena *a, const char *column)
{
    const char *last = strrchr(column, '_');
    return text_equal(last, "_src") ? arena_copy_bytes(a, column, (size_t)(last - column)) : NULL;
}

const char *identifier_nearest(const char *name, names choices)
{
    const size_t length = strnlen(name, IDENTIFIER_MAX_BYTES);
    const char *nearest = NULL;
    size_t least = length / 3 + 2;
    for (size_t i = 0; i < choices.count; i++) {
        const char *choice = choices.items[i];
        const size_t edits = text_edit_distance(name, choice);
        if (edits < least) {
            least = edits;
            nearest = choice;
        }
    }
    return nearest;
}

static int compare_names(const void *x, const void *y)
{
    return strcmp(*(const char *const *)x, *(const char *const *)y);
}

names identifier_sorted(arena *a, names list)
{
    names sorted = {0};
    for (size_t i = 0; i < list.count; i++)
        names_add(a, &sorted, list.items[i]);
    if (sorted.count > 1)
        qsort((void *)sorted.items, sorted.count, sizeof *sorted.items, compare_names);
    return sorted;
}

bool identifier_among(names sorted, const char *name)
{
    return sorted.count > 0 && bsearch((const void *)&name, (const void *)sorted.items,
                                       sorted.count, sizeof *sorted.items, compare_names) != NULL;
}

const char *identifier_hash_key(arena *a, const char *name)
{
    return arena_printf(a, "hk_%s", name);
}
