#include "vault/erase/given_keys.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/blank.h"
#include "stage/cdc/fingerprint_file.h"

static const char DIGITS[] = "0123456789";

/* What all keys of the erasure have in common in one of their parts. */
typedef struct {
    value_type type; /* text if the sources disagree */
    bool is_number;  /* in some source */
    bool takes_no_token;
    bool is_shared;
    names constants;
} part_traits;

typedef struct {
    arena *a;
    const model *model;
    given_keys *out;
    part_traits *traits;
    size_t part_count;
} key_maker;

static part_traits study_part(arena *a, const key_sites *sites, size_t part, names *types)
{
    part_traits traits = {.is_shared = key_sites_share_part(a, sites, part)};
    names seen = {0};
    for (const key_site *site = sites->items; site < sites->items + sites->count; site++) {
        const value_type type = model_type(site->source, site->columns.items[part]);
        const bool is_number = type == TYPE_INTEGER || type == TYPE_DECIMAL;
        traits.is_number |= is_number;
        traits.takes_no_token |= !is_number && type != TYPE_TEXT;
        if (site->constants.items[part]) {
            names_add_new(a, &traits.constants, site->constants.items[part]);
        } else if (!site->is_guess) {
            names_add_new(a, &seen, value_type_name(type));
            traits.type = seen.count == 1 ? type : TYPE_TEXT;
        }
    }
    names_add(a, types, seen.count > 1 ? KEY_TYPE_MIXED : value_type_name(traits.type));
    return traits;
}

static const char *tidy_part(const key_maker *k, const key_to_erase *key, size_t part,
                             dv_error *err)
{
    const char *given = key->parts.items[part];
    const span text = blank_trim((span){given, strlen(given)});
    const value_type type = k->traits[part].type;
    const char *fault =
        text_valid_length(text.data, text.length) < text.length ? "is not valid UTF-8" : NULL;
    buffer canonical = {0};
    buffer binary = {0};
    if (!fault && type != TYPE_TEXT)
        fault = value_parse(&(value_format){.type = type}, text, &canonical, &binary);
    else
        buffer_add(&canonical, text.data, text.length);
    buffer_free(&binary);
    const char *tidy = buffer_finish(&canonical, k->a);
    if (!fault)
        return tidy;
    error_set(err, DV_USAGE, "cannot use the key of %s: %s %s", key->place,
              k->part_count > 1 ? arena_printf(k->a, "its part %zu", part + 1) : "it", fault);
    error_hint(err, "Give it as the warehouse shows it. Nothing was erased.");
    return NULL;
}

static bool is_uuid(const char *text)
{
    static const char SHAPE[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    for (size_t i = 0; i < sizeof SHAPE; i++)
        if (SHAPE[i] == 'x' ? !isxdigit((unsigned char)text[i]) : text[i] != SHAPE[i])
            return false;
    return true;
}

static const char *new_token(arena *a, const part_traits *traits, const char *part)
{
    enum { HALF = 10000000 };
    if (traits->is_number || (*part && !part[strspn(part, DIGITS)]))
        return arena_printf(a, "9%07u%07u", arc4random_uniform(HALF), arc4random_uniform(HALF));
    char *hex = text_random(a);
    if (is_uuid(part)) {
        const char *more = text_random(a);
        return arena_printf(a, "%.8s-%.4s-4%.3s-8%.3s-%.12s", hex, hex + 8, hex + 12, more,
                            more + 3);
    }
    for (char *at = hex; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return arena_printf(a, "ERASED-%s", hex);
}

static bool is_constant(const part_traits *traits, const char *part)
{
    for (size_t i = 0; i < traits->constants.count; i++)
        if (strcasecmp(traits->constants.items[i], part) == 0)
            return true;
    return false;
}

/* Gives the first part that takes a token, or NOT_FOUND. */
static size_t make_token(const key_maker *k, names parts, names *token)
{
    size_t first = NOT_FOUND;
    size_t last_shared = NOT_FOUND;
    *token = (names){0};
    for (size_t i = 0; i < parts.count; i++) {
        const part_traits *traits = &k->traits[i];
        const bool is_free = *parts.items[i] && !is_constant(traits, parts.items[i]);
        names_add(k->a, token, is_free && !traits->is_shared ? "" : NULL);
        if (!is_free || traits->takes_no_token)
            continue;
        if (traits->is_shared) {
            last_shared = i;
            continue;
        }
        token->items[i] = new_token(k->a, traits, parts.items[i]);
        first = first == NOT_FOUND ? i : first;
    }
    if (first != NOT_FOUND || last_shared == NOT_FOUND)
        return first;
    token->items[last_shared] = new_token(k->a, &k->traits[last_shared], parts.items[last_shared]);
    return last_shared;
}

static span *spans_of(arena *a, names parts)
{
    span *spans = ARENA_NEW(a, span, parts.count);
    for (size_t i = 0; i < parts.count; i++)
        spans[i] = (span){parts.items[i], strlen(parts.items[i])};
    return spans;
}

const erased_key *given_keys_find(arena *a, const given_keys *keys, names parts)
{
    delivered_part *as_text = ARENA_NEW(a, delivered_part, parts.count);
    for (size_t i = 0; i < parts.count; i++)
        as_text[i].value = (span){parts.items[i], parts.items[i] ? strlen(parts.items[i]) : 0};
    for (const key_set *set = keys->all->sets; set < keys->all->sets + keys->all->count; set++) {
        const erased_key *key =
            given_keys_are_like(keys, set) ? key_finder_find(keys->finder, set, as_text) : NULL;
        if (key)
            return key;
    }
    return NULL;
}

static const char *keyed_hash(const key_maker *k, names parts)
{
    return key_finder_hash(k->out->finder, k->a, &k->out->added.kind, spans_of(k->a, parts),
                           parts.count);
}

static bool add_erased(const key_maker *k, given_key *given, dv_error *err)
{
    erasure *added = &k->out->added;
    erased_key *key = &added->keys[added->key_count];
    given->key = key;
    size_t word = NOT_FOUND;
    do
        word = make_token(k, given->parts, &key->token);
    while (word != NOT_FOUND && given_keys_find(k->a, k->out, given_keys_after(k->a, given)));
    if (word == NOT_FOUND) {
        error_set(err, DV_USAGE, "cannot erase the key of %s: no part of it can take a token",
                  given->place);
        return error_detail(err,
                            "A token needs a text or a number that is not empty, and that the "
                            "config does not give as a constant.");
    }
    key->hash = keyed_hash(k, given->parts);
    key->token_hash = keyed_hash(k, given_keys_after(k->a, given));
    key->word_hash = keyed_hash(k, (names){&given->parts.items[word], 1});
    added->key_count++;
    erased_keys_add(k->a, k->model, k->out->all,
                    &(erasure){.kind = added->kind, .keys = key, .key_count = 1});
    return true;
}

static fingerprint fingerprint_key(const erased_key *key)
{
    return fingerprint_of((span){key->hash, strlen(key->hash)});
}

static bool add_given(const key_maker *k, const key_to_erase *key, dv_error *err)
{
    given_keys *out = k->out;
    given_key given = {.place = key->place};
    for (size_t i = 0; i < k->part_count; i++) {
        names_add(k->a, &given.parts, tidy_part(k, key, i, err));
        if (!given.parts.items[i])
            return false;
    }
    given.key = given_keys_find(k->a, k->out, given.parts);
    if (!given.key && !add_erased(k, &given, err))
        return false;
    const fingerprint fp = fingerprint_key(given.key);
    if (hash_set_add(&out->numbers, &fp) < out->count)
        return true;
    out->items[out->count++] = given;
    for (size_t i = 0; i < k->part_count; i++)
        if (given.key->token.items[i] && *given.key->token.items[i])
            plain_keys_add(&out->plain, given.parts.items[i]);
    return true;
}

const key_sites *given_keys_sites(arena *a, const model *m, const target *t)
{
    return key_sites_find(a, m, (names){(const char *[]){t->table}, 1}, t->key_columns.count,
                          (names){0});
}

bool given_keys_make(const warehouse *w, arena *a, const erase_options *options, given_keys *out,
                     dv_error *err)
{
    const model *m = w->model;
    const target *t = options->target;
    const size_t parts = t->key_columns.count;
    *out = (given_keys){
        .sites = given_keys_sites(a, m, t),
        .all = erased_keys_new(a, m, *w->erasures),
        .added.keys = ARENA_NEW(a, erased_key, options->key_count),
        .items = ARENA_NEW(a, given_key, options->key_count),
        .numbers = {.key_size = sizeof(fingerprint), .entry_size = sizeof(fingerprint)},
        .is_found = ARENA_NEW(a, bool, options->key_count)};
    out->all->secret = erased_keys_secret(a, m, *w->erasures, !options->dry_run, err);
    if (!out->all->secret)
        return false;
    key_kind *kind = &out->added.kind;
    *kind = (key_kind){.sites = key_sites_spell(a, out->sites, NULL),
                       .rules = m->hash.rules,
                       .exact = t->key_case == KEY_CASE_EXACT,
                       .secret_digest = text_digest(a, out->all->secret)};
    names_add(a, &kind->targets, t->table);
    kind->targets = names_union(a, kind->targets, out->sites->targets);
    const key_maker k = {a, m, out, ARENA_NEW(a, part_traits, parts), parts};
    for (size_t i = 0; i < parts; i++)
        k.traits[i] = study_part(a, out->sites, i, &kind->types);
    erased_keys_add(a, m, out->all, &out->added);
    out->finder = key_finder_new(out->all, err);
    for (size_t i = 0; out->finder && i < options->key_count; i++)
        if (!add_given(&k, &options->keys[i], err))
            return false;
    return out->finder != NULL;
}

void given_keys_free(given_keys *keys)
{
    key_finder_free(keys->finder);
    erased_keys_free(keys->all);
    hash_set_free(&keys->numbers);
    plain_keys_free(&keys->plain);
}

size_t given_keys_number(const given_keys *keys, const erased_key *key)
{
    const fingerprint fp = fingerprint_key(key);
    return hash_set_find(&keys->numbers, &fp);
}

bool given_keys_mark_found(given_keys *keys, const erased_key *key)
{
    const size_t number = given_keys_number(keys, key);
    if (number != NOT_FOUND)
        keys->is_found[number] = true;
    return number != NOT_FOUND;
}

/* The first site is that of the target which was named, and gives the order of the parts. */
bool given_keys_are_like(const given_keys *keys, const key_set *set)
{
    const key_site *first = &keys->sites->items[0];
    for (const key_site *site = set->sites->items; site < set->sites->items + set->sites->count;
         site++)
        if (site->source == first->source && names_equal(site->columns, first->columns))
            return true;
    return false;
}

names given_keys_after(arena *a, const given_key *key)
{
    names after = {0};
    for (size_t i = 0; i < key->parts.count; i++) {
        const char *token = key->key->token.items[i];
        names_add(a, &after, token ? token : key->parts.items[i]);
    }
    return after;
}
