/* The query for the states that a batch took a target's keys through. Each kind of target has its
 * own template, and changeset.c turns the rows into changes.
 *
 * A state is the values that a key held, or none. The rows come key by key, in the order of time.
 */
#ifndef DV_VAULT_VERIFY_STATES_H
#define DV_VAULT_VERIFY_STATES_H

#include "common/ledger/warehouse.h"

/* The columns of every such query. */
enum {
    STATE_HASH_KEY,
    STATE_KEY,     /* {key}, a JSON object */
    STATE_VALUES,  /* {values}, a JSON object; NULL for a delete */
    STATE_EARLIER, /* it held before the batch */
    STATE_ENDS,    /* the key is gone after this state, unless another follows */
    STATE_GAP,     /* the key was gone between the last state and this one */
    STATE_TYPE2,   /* the two hashdiffs of a kind that has_type1; otherwise NULL */
    STATE_TYPE1,
};

typedef struct states_query {
    arena *a;
    const model *m;
    const target *target;
    names columns; /* that its table has */
    sql *q;        /* binds {table}, {hk}, {batch_id}, and {values} over a row `s` of the table */
} states_query;

/* SQL for the JSON object that has these names, with the texts that these expressions give. */
const char *states_json_object(arena *a, names columns, names texts);

/* Binds {key} and the list {order} to the business key of the row `p` of a hub or link, and {joins}
 * to the hubs that a link needs for that. */
void states_bind_business_key(const states_query *s, const target *hub_or_link);

/* The template for a target that only ever gains keys. */
const char *states_of_new_keys(const states_query *s);

/* For a target with before-images: a CTE with the rows that the batch replaced (_earlier) and those
 * that it wrote, wherever these are by now. */
#define STATES_BOTH_SIDES                                                                          \
    "both_sides AS (\n"                                                                            \
    "    SELECT false AS _earlier, {columns} FROM {table} WHERE batch_id = {batch_id}\n"           \
    "    UNION ALL\n"                                                                              \
    "    SELECT _changed_by = {batch_id}, {columns} FROM {before_images}\n"                        \
    "     WHERE {batch_id} IN (batch_id, _changed_by))"

/* Binds what that needs, and {key} and {order} to the target's own key columns. */
void states_bind_both_sides(const states_query *s);

#endif
