/* Compares the model with what the ledger says the targets were made from. schema.h acts on it. */
#ifndef DV_VAULT_DDL_SCHEMA_REVIEW_H
#define DV_VAULT_DDL_SCHEMA_REVIEW_H

#include "vault/ddl/table.h"

typedef enum {
    FIT_SAME,
    FIT_NEW,
    FIT_ADJUST,   /* it needs columns, auxiliary tables or views */
    FIT_CONFLICT, /* its rows were made by another key definition */
} target_fit;

typedef struct {
    const target *target;
    target_fit fit;
    const char *why;          /* of a conflict */
    const char *advice;       /* NULL, or a further way out of it, with a space before */
    names history;            /* of a conflict: the sources whose loaded batches are in the table */
    names changed;            /* of a conflict: the entries of the key definition that differ */
    bool is_beyond_replay;    /* its rows in the baseline cannot be converted to those */
    const char *imports;      /* if so, and all those rows are imported: by which targets */
    bool is_back;             /* the last run's config lacked it */
    bool reshaped;            /* the conflict cannot be settled by emptying the table */
    bool lacks_fixed_columns; /* so other targets cannot read it either */
    bool is_hashed_otherwise; /* the conflict is one of `hash` or `hash_rules` */
    bool widens;              /* it has integer columns that are to be decimals */
    bool widens_key;          /* its key definition has such columns */
    bool is_passed_over;      /* it gets no tables, columns or views, whatever the config says */
    names named;              /* the payload columns that the config names */
    tables tables;
    names key_definition; /* stored in the ledger's column "recipe" */
    const char *structure;
    const char *settings;
    names fed_by;
} target_review;

typedef struct {
    target_review *items; /* in the model's order */
    size_t count;
    bool settled;       /* there is nothing to do */
    bool blocked;       /* some conflict has history */
    const char *replay; /* if so, the narrowest command that rebuilds all such targets */
    /* NULL, or the sections that such history needs and the config lacks */
    const char *lost_sources;
    bool to_distribute;       /* the warehouse is on one node, and the model says cluster */
    bool has_removed_targets; /* the ledger still counts on targets that the model lacks */
    const char *functions;    /* a digest of the installed hash functions */
} schema_review;

/* Changes nothing. The warehouse's stopped_targets count as fitting, and are passed over. */
bool schema_review_make(const warehouse *w, arena *a, schema_review *out, dv_error *err);

/* DV_USAGE, with the way to rebuild, if it is blocked. */
bool schema_allow(const schema_review *review, dv_error *err);

/* The digest of the table's fixed columns, which the ledger keeps as the target's `structure`. */
const char *schema_structure(arena *a, const table *t);

/* The key definition's entries for those of the columns that are of type 1. */
names schema_type1_entries(arena *a, const target *t, names columns);

/* Sentences, each starting with its table, on targets that lack batches which are loaded. With
 * `remember`, notes in the ledger which lack none, so that they need no second look. */
bool schema_gaps(const warehouse *w, arena *a, bool remember, names *notes, dv_error *err);

#endif
