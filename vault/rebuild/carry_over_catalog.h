/* For carry_over.c: what the catalog says of some relations, and of the views that depend
 * on them. */
#ifndef DV_VAULT_REBUILD_CARRY_OVER_CATALOG_H
#define DV_VAULT_REBUILD_CARRY_OVER_CATALOG_H

#include "common/ledger/warehouse.h"

/* Each with the columns of its answer. A spelling is a qualified name as the server writes it. */
typedef enum {
    CARRY_RELATIONS,  /* schema, name, is a view; each after what it depends on */
    CARRY_SPELLINGS,  /* spelling, schema, name; of the relations and their indexes */
    CARRY_OBSTACLES,  /* a description of each thing that no statement sets up again */
    CARRY_STATEMENTS, /* the relation's spelling, creates it, description, statement; in order */
} carry_question;

const db_rows *carry_catalog(const warehouse *w, arena *a, carry_question question, names relations,
                             dv_error *err);

#endif
