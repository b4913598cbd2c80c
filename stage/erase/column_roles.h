/* What an erasure does to each column of a record that has the key at one site.
 *
 * The record is the key's own if it feeds one of the key's satellites or dimensions, directly or
 * through a query on the stage, or if it has no other key. Otherwise it only refers to the key.
 *
 *   column                                               own record     referring record
 *   part of the key                                      token          token
 *   another key, order_by, delete_when, a lookup's "at"  kept           kept
 *   listed in personal.<name>                            cleared        cleared
 *   stored by a satellite or dimension of the key        cleared        -
 *   stored only by other targets                         kept           kept
 *   stored by nothing                                    cleared        kept
 *
 * A text or date that is derived from a personal column is personal too, and so is a text that is
 * derived from the key. */
#ifndef DV_STAGE_ERASE_COLUMN_ROLES_H
#define DV_STAGE_ERASE_COLUMN_ROLES_H

#include "stage/erase/key_sites.h"

typedef enum {
    COLUMN_KEPT,
    COLUMN_NEEDED, /* kept although it is personal: it is another key, or orders the rows */
    COLUMN_CLEARED,
    COLUMN_KEY,       /* a part of the key */
    COLUMN_KEY_INPUT, /* the key is derived from it; cleared, unless it has the key's own text */
    COLUMN_FROM_KEY,  /* derived from the key: kept, with the token for the key's text */
} column_role;

/* `s` is the site's source as it is at the file's date. */
column_role column_role_of(arena *a, const key_sites *sites, const key_site *site, const source *s,
                           const char *column);

/* What a column becomes where the text of one of the key's parts may have gone into it. `before`
 * is its value as it came, canonical if it has a type, and `now` what it is so far. */
span column_roles_put_token(arena *a, column_role role, value_type type, span before, span now,
                            span part, span token);

/* The tables of other keys that store the column. */
names column_roles_other_targets(arena *a, const key_sites *sites, const key_site *site,
                                 const char *column);

/* The columns that the source lists in personal.<name> for this key. */
names column_roles_listed(arena *a, const key_sites *sites, const source *s);

/* Those of the source's columns that a query on the stage makes personal ones from. */
names column_roles_queried_personal(arena *a, const key_sites *sites, const source *s,
                                    names columns);

#endif
