/* Values -> one text, built by the rules in a reused buffer -> its digest. */
#include "common/types/hash.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "common/base/blank.h"

const char *const HASH_ALGORITHM_NAMES[] = {"sha256-128", "sha256", "sha1", "md5", NULL};
const char *const HASH_RULES_NAMES[] = {"dvload", "automatedv", "datavault4dbt", NULL};

static const struct {
    const char *name;
    size_t size;
} ALGORITHMS[] = {
    [HASH_SHA256_128] = {"SHA256", 16},
    [HASH_SHA256] = {"SHA256", 32},
    [HASH_SHA1] = {"SHA1", 20},
    [HASH_MD5] = {"MD5", 16},
};

struct hasher {
    hash_settings settings;
    EVP_MD *algorithm;
    EVP_MD_CTX *context;
    buffer text;
    buffer scratch; /* one value in NFC, or with its replacements */
};

size_t hash_size(hash_settings settings)
{
    return ALGORITHMS[settings.algorithm].size;
}

hasher *hasher_new(hash_settings settings, dv_error *err)
{
    const char *name = ALGORITHMS[settings.algorithm].name;
    hasher *h = memory_new(1, sizeof *h);
    h->settings = settings;
    h->algorithm = EVP_MD_fetch(NULL, name, NULL);
    if (!h->algorithm)
        h->algorithm = EVP_MD_fetch(NULL, name, "-fips");
    h->context = EVP_MD_CTX_new();
    if (h->algorithm && h->context && EVP_DigestInit_ex2(h->context, h->algorithm, NULL))
        return h;
    hasher_free(h);
    error_set(err, DV_FAILED, "OpenSSL does not offer the hash \"%s\"", name);
    error_hint(err, "On a system in FIPS mode, set \"hash = sha256-128\".");
    return NULL;
}

void hasher_free(hasher *h)
{
    if (!h)
        return;
    EVP_MD_CTX_free(h->context);
    EVP_MD_free(h->algorithm);
    buffer_free(&h->text);
    buffer_free(&h->scratch);
    free(h);
}

static void finish(hasher *h, bool ghost, uint8_t *out)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    if (ghost)
        memset(digest, 0, sizeof digest);
    /* A context that has started once fails only for lack of memory. No hash may be wrong. */
    else if (!EVP_DigestInit_ex2(h->context, NULL, NULL) ||
             !EVP_DigestUpdate(h->context, h->text.data, h->text.length) ||
             !EVP_DigestFinal_ex(h->context, digest, NULL))
        abort();
    memcpy(out, digest, hash_size(h->settings));
    h->text.length = 0;
}

static void add_separator(buffer *text, size_t index)
{
    if (index > 0)
        buffer_add(text, "||", 2);
}

/* dvload's rules */

static void add_escaped(buffer *text, span value)
{
    char *const start = buffer_reserve(text, 2 * value.length);
    char *out = start;
    for (size_t i = 0; i < value.length; i++) {
        if (value.data[i] == '\\' || value.data[i] == '|')
            *out++ = '\\';
        *out++ = value.data[i];
    }
    text->length += (size_t)(out - start);
}

/* Whether the text has more backslashes and bars than its separators. The two differ in one bit. */
static bool needs_escapes(const buffer *text, size_t separators)
{
    if (text->length == 0)
        return false;
    const unsigned char *bytes = (const unsigned char *)text->data;
    size_t signs = 0;
    size_t at = 0;
    /* Blocks of a fixed size, so that the compiler uses vector instructions. */
    for (; at + 16 <= text->length; at += 16) {
        unsigned char found = 0;
        for (size_t i = 0; i < 16; i++)
            found = (unsigned char)(found + ((bytes[at + i] | 0x20) == '|'));
        signs += found;
    }
    for (; at < text->length; at++)
        signs += (bytes[at] | 0x20) == '|';
    return signs != 2 * separators;
}

static void dvload_diff(buffer *text, const span *values, size_t count)
{
    while (count > 0 && values[count - 1].length == 0)
        count--;
    for (size_t i = 0; i < count; i++) {
        add_separator(text, i);
        buffer_add(text, values[i].data, values[i].length);
    }
    if (!needs_escapes(text, count - 1))
        return;
    text->length = 0;
    for (size_t i = 0; i < count; i++) {
        add_separator(text, i);
        add_escaped(text, values[i]);
    }
}

/* The result lives in `scratch`, unless it is the value itself. */
static span composed(buffer *scratch, span value)
{
    /* Text below U+0300 is in NFC. */
    size_t at = 0;
    while (at < value.length && (unsigned char)value.data[at] < 0xCC)
        at++;
    if (at == value.length)
        return value;
    /* A character decomposes into at most two for each of its bytes. */
    const utf8proc_option_t options = UTF8PROC_STABLE | UTF8PROC_COMPOSE;
    const size_t room = 2 * value.length + 1;
    scratch->length = 0;
    void *codes = buffer_reserve(scratch, (room + 1) * sizeof(utf8proc_int32_t));
    utf8proc_ssize_t length =
        utf8proc_decompose((const utf8proc_uint8_t *)value.data, (utf8proc_ssize_t)value.length,
                           codes, (utf8proc_ssize_t)room, options);
    if (length >= 0)
        length = utf8proc_reencode(codes, length, options);
    return length >= 0 ? (span){scratch->data, (size_t)length} : value;
}

static bool fold_ascii(char *bytes, size_t length)
{
    bool folded = false;
    for (size_t i = 0; i < length; i++) {
        const bool small = bytes[i] >= 'a' && bytes[i] <= 'z';
        bytes[i] = (char)(bytes[i] - (small ? 'a' - 'A' : 0));
        folded |= small;
    }
    return folded;
}

static key_traits dvload_key(hasher *h, const span *parts, const bool *exact, size_t count)
{
    key_traits traits = {.ghost = true};
    for (size_t i = 0; i < count; i++) {
        add_separator(&h->text, i);
        const span part = blank_trim(composed(&h->scratch, parts[i]));
        traits.untidy |=
            part.length != parts[i].length || (part.data != parts[i].data && part.length > 0 &&
                                               memcmp(part.data, parts[i].data, part.length) != 0);
        traits.ghost &= part.length == 0;
        const size_t start = h->text.length;
        add_escaped(&h->text, part);
        if (!exact[i])
            traits.folded |= fold_ascii(h->text.data + start, h->text.length - start);
    }
    return traits;
}

/* AutomateDV's and datavault4dbt's rules */

static span without_spaces(span value)
{
    while (value.length > 0 && value.data[0] == ' ')
        value = (span){value.data + 1, value.length - 1};
    while (value.length > 0 && value.data[value.length - 1] == ' ')
        value.length--;
    return value;
}

int32_t hash_upper(int32_t code)
{
    /* utf8proc alone gives the sharp s a capital. */
    return code == 0xDF ? code : utf8proc_toupper(code);
}

/* Whether any character changed. */
static bool add_upper(buffer *text, span value)
{
    /* No capital takes twice the bytes of its small letter. */
    char *const start = buffer_reserve(text, 2 * value.length);
    char *out = start;
    bool folded = false;
    for (size_t at = 0; at < value.length;) {
        utf8proc_int32_t code = 0;
        const utf8proc_ssize_t size =
            (signed char)value.data[at] >= 0
                ? 0
                : utf8proc_iterate((const utf8proc_uint8_t *)value.data + at,
                                   (utf8proc_ssize_t)(value.length - at), &code);
        if (size <= 0) {
            *out = value.data[at++];
            folded |= fold_ascii(out++, 1);
            continue;
        }
        const int32_t upper = hash_upper(code);
        folded |= upper != code;
        out += utf8proc_encode_char(upper, (utf8proc_uint8_t *)out);
        at += (size_t)size;
    }
    text->length += (size_t)(out - start);
    return folded;
}

/* What datavault4dbt makes of the signs in a value. */
static span replaced(buffer *out, span value, bool upper)
{
    static const char *const TOKENS[2][3] = {
        {"dv4dbt-quote-replacement", "dv4dbt-null-replacement", "dv4dbt-concat-replacement"},
        {"DV4DBT-QUOTE-REPLACEMENT", "DV4DBT-NULL-REPLACEMENT", "DV4DBT-CONCAT-REPLACEMENT"},
    };
    bool seen_backslash = false;
    bool seen_quote = false;
    out->length = 0;
    buffer_add(out, "\"", 1);
    for (size_t i = 0; i < value.length; i++) {
        const char sign = value.data[i];
        if (sign == '"' && !seen_quote) {
            seen_quote = true;
            buffer_add_text(out, TOKENS[upper][0]);
        } else if ((sign == '^' || sign == '|') && i + 1 < value.length &&
                   value.data[i + 1] == sign) {
            buffer_add_text(out, TOKENS[upper][sign == '^' ? 1 : 2]);
            i++;
        } else if (sign == '\\' && !seen_backslash) {
            seen_backslash = true;
            buffer_add(out, "\\\\", 2);
        } else {
            buffer_add(out, &sign, 1);
        }
    }
    buffer_add(out, "\"", 1);
    return (span){out->data, out->length};
}

static void remove_first_breaks(buffer *text)
{
    for (const char *sign = "\n\t\v\r"; *sign && text->length > 0; sign++) {
        char *found = memchr(text->data, *sign, text->length);
        if (found)
            memmove(found, found + 1, --text->length - (size_t)(found - text->data));
    }
}

/* Whether the text is "^^||^^" and so on, which both tools take for a row of NULLs. */
static bool is_all_null(const buffer *text, size_t count)
{
    bool same = text->length == (count > 0 ? 4 * count - 2 : 0);
    for (size_t i = 0; same && i < text->length; i++)
        same = text->data[i] == "^^||"[i % 4];
    return same;
}

/* `exact` is NULL for a hashdiff. */
static key_traits peer_text(hasher *h, const span *values, const bool *exact, size_t count)
{
    const bool quoting = h->settings.rules == RULES_DATAVAULT4DBT;
    key_traits traits = {0};
    bool any_null = false;
    for (size_t i = 0; i < count; i++) {
        add_separator(&h->text, i);
        const bool upper = exact ? !exact[i] : !quoting;
        span value = without_spaces(values[i]);
        traits.untidy |= value.length != values[i].length;
        if (quoting ? !value.data : value.length == 0) {
            any_null = true;
            buffer_add(&h->text, "^^", 2);
            continue;
        }
        if (quoting)
            value = replaced(&h->scratch, value, upper);
        if (upper)
            traits.folded |= add_upper(&h->text, value);
        else
            buffer_add(&h->text, value.data, value.length);
    }
    if (quoting)
        remove_first_breaks(&h->text);
    /* AutomateDV hashes every hashdiff, and a one-column key that really is "^^". */
    traits.ghost = is_all_null(&h->text, count) && (quoting || (exact && (count != 1 || any_null)));
    return traits;
}

key_traits hash_key(hasher *h, const span *parts, const bool *exact, size_t count, uint8_t *out)
{
    const key_traits traits = h->settings.rules == RULES_DVLOAD ? dvload_key(h, parts, exact, count)
                                                                : peer_text(h, parts, exact, count);
    finish(h, traits.ghost, out);
    return traits;
}

void hash_diff(hasher *h, const span *values, size_t count, uint8_t *out)
{
    bool ghost = false;
    if (h->settings.rules == RULES_DVLOAD)
        dvload_diff(&h->text, values, count);
    else
        ghost = peer_text(h, values, NULL, count).ghost;
    finish(h, ghost, out);
}
