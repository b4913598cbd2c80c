/* The sites of the erased keys, fitted to a table of the baseline. Each of its columns is traced
 * back to a source's column, and has the role that it has in a file. */
#ifndef DV_VAULT_ERASE_SAVED_SITES_H
#define DV_VAULT_ERASE_SAVED_SITES_H

#include "stage/erase/column_roles.h"
#include "stage/erase/erased_keys.h"
#include "vault/baseline/baseline.h"

/* One site, as one feed's rows have it. */
typedef struct {
    const key_set *set;
    const key_site *site;
    const feed *feed;
    names origins;         /* by saved column: the source's column; NULL for one of dvload's own */
    column_role *roles;    /* likewise */
    bool has_site;         /* the table has every part of the key */
    delivered_part *parts; /* as saved_site_match last found them */
} saved_site;

typedef struct {
    saved_site *items;
    size_t count;
} saved_sites;

/* Of the table it reads the target, columns, types and keys. None if the config lacks the target.
 */
saved_sites saved_sites_fit(arena *a, const model *m, const erased_keys *keys,
                            const baseline_table *t);

/* The saved column that comes from that one of the source, or NOT_FOUND. */
size_t saved_site_column(const saved_site *s, const char *origin);

/* The erased key that a row has at the site, or NULL. */
const erased_key *saved_site_match(const saved_site *s, key_finder *finder, const span *row);

#endif
