/* Where in the sources one business key stands. A site is the columns of a source that hold it.
 *
 * The search starts at a hub or dimension, and follows whatever must stay joined:
 *
 *   [hub customer]  from.crm = id, from.orders = cust      crm.id, orders.cust
 *   [dimension client]  source = crm, key = id             the same key, so it counts as one
 *   [fact visit]  lookup.client = who                      visits.who
 *   [hub account]  from.orders = cust, no                  a longer key that has it,
 *                  from.bank = holder, number              so bank.holder
 *   a query on the stage that copies or joins on one       its inputs' and its result's columns */
#ifndef DV_STAGE_ERASE_KEY_SITES_H
#define DV_STAGE_ERASE_KEY_SITES_H

#include "stage/lineage/query_columns.h"

typedef struct {
    const source *source; /* the undated one */
    names columns;        /* one for each part of the key */
    names constants;      /* likewise: the part's value where the config gives it, or NULL */
    bool is_guess;        /* only a query's text suggests it, so a file need not have the columns */
} key_site;

typedef struct {
    const model *model;
    names targets; /* the tables of the hubs and dimensions whose whole key it is */
    key_site *items;
    size_t count;
    const query_columns **queries; /* by source; NULL unless it is a query on the stage */
} key_sites;

/* Starts at those of the tables that the model has with a key of so many parts. If there is none,
 * it starts at `spelled`, which key_sites_spell gave under an earlier config. */
const key_sites *key_sites_find(arena *a, const model *m, names targets, size_t part_count,
                                names spelled);

/* The sites that the model states: of one source, or with NULL of all. */
names key_sites_spell(arena *a, const key_sites *sites, const char *source_name);

bool key_sites_concern(const key_sites *sites, const char *source_name);

/* Where these columns of the site's source have each part of the key; NULL if they lack one. */
const size_t *key_sites_places(arena *a, const key_site *site, names columns);

/* Whether that part, without the rest, is also in the key of another hub or dimension. */
bool key_sites_share_part(arena *a, const key_sites *sites, size_t part);

/* The columns of one of the source's keys. */
names key_sites_columns_of(arena *a, const source *s, size_t key);

#endif
