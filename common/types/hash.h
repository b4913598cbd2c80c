/* Hash keys and hashdiffs. docs/reference/hashing.md gives the rules. */
#ifndef DV_COMMON_TYPES_HASH_H
#define DV_COMMON_TYPES_HASH_H

#include "common/base/text.h"

enum { HASH_MAX_BYTES = 32 };

typedef enum { HASH_SHA256_128, HASH_SHA256, HASH_SHA1, HASH_MD5 } hash_algorithm;
typedef enum { RULES_DVLOAD, RULES_AUTOMATEDV, RULES_DATAVAULT4DBT } hash_rules;

typedef struct {
    hash_algorithm algorithm;
    hash_rules rules;
} hash_settings;

/* As in the config, in the order of the enums, with NULL behind. */
extern const char *const HASH_ALGORITHM_NAMES[];
extern const char *const HASH_RULES_NAMES[];

size_t hash_size(hash_settings settings);

/* Reusable state for one thread. It allocates nothing for a row of a size that it has seen. */
typedef struct hasher hasher;

hasher *hasher_new(hash_settings settings, dv_error *err);
void hasher_free(hasher *h);

typedef struct {
    bool ghost;  /* all parts are empty; the hash is all zero bytes */
    bool untidy; /* some part has blanks around it, or is not in NFC */
    bool folded; /* some part had a letter made upper case */
} key_traits;

/* Values are valid UTF-8, typed ones in canonical form. `exact` says for each part whether its case
 * counts. A hashdiff takes its values in the order of their slots (see layout.h). */
key_traits hash_key(hasher *h, const span *parts, const bool *exact, size_t count, uint8_t *out);
void hash_diff(hasher *h, const span *values, size_t count, uint8_t *out);

/* A character's capital under the two other tools' rules: what upper() gives in C.utf8. */
int32_t hash_upper(int32_t code);

#endif
