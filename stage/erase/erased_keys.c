#include "stage/erase/erased_keys.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/disk.h"

enum {
    KEYED_BYTES = 16,
    SECRET_BYTES = 16,
    SECRET_DIGITS = 2 * SECRET_BYTES,
    MOST_WORDS = 8, /* of one key, in text that has no columns */
    RULE_SETS = RULES_DATAVAULT4DBT + 1,
};

typedef struct {
    uint8_t hash[KEYED_BYTES];
    size_t index;
} keyed_entry;

struct key_finder {
    hasher *hashers[RULE_SETS];
    EVP_MAC_CTX *mac;
    uint8_t secret[SECRET_BYTES];
    size_t room; /* for parts, in the three arrays */
    span *parts;
    bool *exact;
    buffer *canonical;
    buffer binary;
};

static bool write_secret(arena *a, const model *m, const char *path, const char *secret,
                         dv_error *err)
{
    const char *temporary = arena_printf(a, "%s.new", path);
    if (!disk_make_folder(a, m->archive, "keys", err))
        return false;
    (void)unlink(temporary);
    const int fd = disk_create(temporary);
    const bool ok = fd >= 0 && write(fd, secret, SECRET_DIGITS) == SECRET_DIGITS &&
                    disk_sync_and_rename(fd, temporary, path);
    if (!ok)
        error_system(err, "could not write \"%s\"", path);
    if (fd >= 0)
        close(fd);
    return ok && disk_sync_parent(path, err);
}

/* "" if there is no such file. */
static const char *read_secret(arena *a, const char *path, dv_error *err)
{
    char *secret = ARENA_NEW(a, char, SECRET_DIGITS + 1);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const bool ok = fd >= 0 ? read(fd, secret, SECRET_DIGITS) >= 0 : errno == ENOENT;
    if (!ok)
        error_system(err, "could not read \"%s\"", path);
    if (fd >= 0)
        close(fd);
    return ok ? secret : NULL;
}

const char *erased_keys_secret(arena *a, const model *m, erasures all, bool create, dv_error *err)
{
    const char *path = arena_printf(a, "%s/keys/erasure.secret", m->archive);
    const char *secret = read_secret(a, path, err);
    if (!secret)
        return NULL;
    if (all.count == 0 && strlen(secret) < SECRET_DIGITS) {
        secret = arena_printf(a, "%s%s", text_random(a), text_random(a));
        return !create || write_secret(a, m, path, secret, err) ? secret : NULL;
    }
    if (all.count == 0 || text_equal(all.items[0].kind.secret_digest, text_digest(a, secret)))
        return secret;
    error_set(err, DV_FAILED, "\"%s\" is %s", path,
              *secret ? "not the secret of this warehouse's erasures" : "missing");
    error_detail(err, "Without it, erased keys cannot be recognised, and would be loaded again.");
    error_hint(err,
               "Restore it from a backup of the archive. If it is lost for good, see \"The "
               "secret\" in the manual's guide/erasure.md.");
    return NULL;
}

static void add_entry(hash_set *set, const char *hex, size_t index)
{
    keyed_entry entry = {.index = index};
    (void)OPENSSL_hexstr2buf_ex(entry.hash, sizeof entry.hash, NULL, hex, '\0');
    const size_t number = hash_set_add(set, entry.hash);
    memcpy(hash_set_entry(set, number), &entry, sizeof entry);
}

static bool same_kind(const key_kind *x, const key_kind *y)
{
    return names_equal(x->targets, y->targets) && names_equal(x->types, y->types) &&
           x->rules == y->rules && x->exact == y->exact;
}

void erased_keys_add(arena *a, const model *m, erased_keys *keys, const erasure *e)
{
    size_t at = 0;
    while (at < keys->count && !same_kind(keys->sets[at].kind, &e->kind))
        at++;
    const hash_set empty = {.key_size = KEYED_BYTES, .entry_size = sizeof(keyed_entry)};
    if (at == keys->count)
        *ARENA_PUSH(a, keys->sets, keys->count) = (key_set){
            .kind = &e->kind,
            .sites = key_sites_find(a, m, e->kind.targets, e->kind.types.count, e->kind.sites),
            .hashes = empty,
            .words = empty};
    key_set *set = &keys->sets[at];
    set->searched = e->kind.sites;
    for (const erased_key *key = e->keys; key < e->keys + e->key_count; key++) {
        add_entry(&set->hashes, key->hash, set->count);
        add_entry(&set->hashes, key->token_hash, set->count);
        add_entry(&set->words, key->word_hash, set->count);
        *ARENA_PUSH(a, set->keys, set->count) = key;
    }
}

erased_keys *erased_keys_new(arena *a, const model *m, erasures all)
{
    erased_keys *keys = ARENA_NEW(a, erased_keys, 1);
    for (size_t i = 0; i < all.count; i++)
        erased_keys_add(a, m, keys, &all.items[i]);
    return keys;
}

void erased_keys_free(erased_keys *keys)
{
    for (size_t i = 0; keys && i < keys->count; i++) {
        hash_set_free(&keys->sets[i].hashes);
        hash_set_free(&keys->sets[i].words);
    }
}

bool erased_keys_concern(const erased_keys *keys, const char *source_name)
{
    for (size_t i = 0; i < keys->count; i++)
        if (key_sites_concern(keys->sets[i].sites, source_name))
            return true;
    return false;
}

bool erased_keys_have_new_site(arena *a, const erased_keys *keys, const char *source_name)
{
    for (const key_set *set = keys->sets; set < keys->sets + keys->count; set++)
        if (names_without(a, key_sites_spell(a, set->sites, source_name), set->searched).count > 0)
            return true;
    return false;
}

static bool start_mac(key_finder *f, const char *secret, dv_error *err)
{
    if (!OPENSSL_hexstr2buf_ex(f->secret, sizeof f->secret, NULL, secret, '\0'))
        return error_set(err, DV_FAILED, "\"keys/erasure.secret\" in the archive is damaged");
    EVP_MAC *algorithm = EVP_MAC_fetch(NULL, "SIPHASH", "-fips");
    f->mac = algorithm ? EVP_MAC_CTX_new(algorithm) : NULL;
    EVP_MAC_free(algorithm);
    if (f->mac && EVP_MAC_init(f->mac, f->secret, sizeof f->secret, NULL))
        return true;
    error_set(err, DV_FAILED, "OpenSSL does not offer SipHash, by which erased keys are known");
    return error_hint(err, "Activate its default provider.");
}

key_finder *key_finder_new(const erased_keys *keys, dv_error *err)
{
    key_finder *f = memory_new(1, sizeof *f);
    for (size_t i = 0; i < keys->count; i++)
        if (keys->sets[i].kind->types.count > f->room)
            f->room = keys->sets[i].kind->types.count;
    f->parts = memory_new(f->room + 1, sizeof *f->parts);
    f->exact = memory_new(f->room + 1, sizeof *f->exact);
    f->canonical = memory_new(f->room + 1, sizeof *f->canonical);
    bool ok = start_mac(f, keys->secret, err);
    for (size_t rules = 0; ok && rules < RULE_SETS; rules++) {
        f->hashers[rules] = hasher_new((hash_settings){HASH_SHA256_128, (hash_rules)rules}, err);
        ok = f->hashers[rules] != NULL;
    }
    if (ok)
        return f;
    key_finder_free(f);
    return NULL;
}

void key_finder_free(key_finder *f)
{
    if (!f)
        return;
    for (size_t i = 0; i < RULE_SETS; i++)
        hasher_free(f->hashers[i]);
    for (size_t i = 0; i < f->room; i++)
        buffer_free(&f->canonical[i]);
    EVP_MAC_CTX_free(f->mac);
    buffer_free(&f->binary);
    free(f->canonical);
    free(f->exact);
    free(f->parts);
    free(f);
}

/* Of the first `count` parts. */
static void hash_parts(key_finder *f, const key_kind *kind, size_t count, uint8_t *out)
{
    for (size_t i = 0; i < count; i++) {
        f->exact[i] = kind->exact;
        if (f->parts[i].length == 0)
            f->parts[i].data = NULL;
    }
    uint8_t unkeyed[KEYED_BYTES];
    (void)hash_key(f->hashers[kind->rules], f->parts, f->exact, count, unkeyed);
    /* A context that has started once cannot fail, and no hash may be wrong. */
    size_t length = 0;
    if (!EVP_MAC_init(f->mac, f->secret, sizeof f->secret, NULL) ||
        !EVP_MAC_update(f->mac, unkeyed, sizeof unkeyed) ||
        !EVP_MAC_final(f->mac, out, &length, KEYED_BYTES))
        abort();
}

const char *key_finder_hash(key_finder *f, arena *a, const key_kind *kind, const span *parts,
                            size_t count)
{
    uint8_t hash[KEYED_BYTES];
    memcpy(f->parts, parts, count * sizeof *parts);
    hash_parts(f, kind, count, hash);
    char *hex = ARENA_NEW(a, char, 2 * KEYED_BYTES + 1);
    text_hex(hash, sizeof hash, hex);
    return hex;
}

static const erased_key *look_up(key_finder *f, const key_set *set, const hash_set *among,
                                 size_t count)
{
    keyed_entry entry;
    hash_parts(f, set->kind, count, entry.hash);
    const size_t number = hash_set_find(among, entry.hash);
    if (number == NOT_FOUND)
        return NULL;
    memcpy(&entry, hash_set_entry(among, number), sizeof entry);
    return set->keys[entry.index];
}

/* A value that does not fit its type is compared as text. */
static void set_part(key_finder *f, size_t index, delivered_part part)
{
    const span value = part.value;
    const value_format *format = part.format;
    buffer *canonical = &f->canonical[index];
    f->parts[index] = value;
    if (!format || format->type == TYPE_TEXT || !value.data)
        return;
    canonical->length = f->binary.length = 0;
    if (!(part.is_native ? value_parse_native : value_parse)(format, value, canonical, &f->binary))
        f->parts[index] = buffer_span(canonical);
}

/* The type that the part had at the erasure, or `otherwise` if it had several. */
static value_type type_then(const key_kind *kind, size_t part, value_type otherwise)
{
    if (strcmp(kind->types.items[part], value_type_name(otherwise)) == 0)
        return otherwise;
    for (value_type type = TYPE_TEXT; type <= TYPE_BOOLEAN; type++)
        if (strcmp(kind->types.items[part], value_type_name(type)) == 0)
            return type;
    return otherwise;
}

const erased_key *key_finder_find(key_finder *f, const key_set *set, const delivered_part *parts)
{
    const size_t count = set->kind->types.count;
    for (size_t i = 0; i < count; i++)
        set_part(f, i, parts[i]);
    const erased_key *key = look_up(f, set, &set->hashes, count);

    /* "007" was erased as text, and is an integer today; or the other way round. */
    bool has_other_type = false;
    for (size_t i = 0; !key && i < count; i++) {
        const value_type now = parts[i].format ? parts[i].format->type : TYPE_TEXT;
        const value_type then = type_then(set->kind, i, now);
        has_other_type |= then != now;
        if (then != now)
            set_part(f, i,
                     (delivered_part){parts[i].value, &(value_format){.type = then},
                                      parts[i].is_native});
    }
    return has_other_type ? look_up(f, set, &set->hashes, count) : key;
}

static bool is_letter(char c)
{
    return isalnum((unsigned char)c) || (unsigned char)c >= 0x80;
}

/* No key goes on past what probably ends a field. */
static bool ends_field(span text, size_t at)
{
    if (text.data[at] == ',')
        return at + 1 == text.length || text.data[at + 1] != ' ';
    return strchr(";|\t\"\r\n", text.data[at]) != NULL;
}

static const erased_key *find_word(key_finder *f, const key_set *set, span word)
{
    if (text_valid_length(word.data, word.length) < word.length)
        return NULL;
    f->parts[0] = word;
    const erased_key *key = look_up(f, set, &set->words, 1);
    if (key || word.data[0] != '0' || names_have(set->kind->types, value_type_name(TYPE_TEXT)))
        return key;
    set_part(f, 0, (delivered_part){word, &(value_format){.type = TYPE_INTEGER}, false});
    return look_up(f, set, &set->words, 1);
}

static const erased_key *search_from(key_finder *f, const key_set *set, span text, size_t start)
{
    size_t words = 0;
    for (size_t end = start; end < text.length && words < MOST_WORDS; end++) {
        if (ends_field(text, end))
            break;
        const bool is_last = end + 1 == text.length;
        const bool ends_word =
            is_letter(text.data[end]) && (is_last || !is_letter(text.data[end + 1]));
        if (!ends_word && !is_last && !ends_field(text, end + 1))
            continue;
        const erased_key *key = find_word(f, set, (span){text.data + start, end + 1 - start});
        if (key)
            return key;
        words++;
    }
    return NULL;
}

const erased_key *key_finder_search(key_finder *f, const key_set *set, span text)
{
    for (size_t at = 0; at < text.length; at++) {
        const bool starts_field = at == 0 || ends_field(text, at - 1);
        const bool starts_word =
            at > 0 && is_letter(text.data[at]) && !is_letter(text.data[at - 1]);
        const erased_key *key = starts_field || starts_word ? search_from(f, set, text, at) : NULL;
        if (key)
            return key;
    }
    return NULL;
}
