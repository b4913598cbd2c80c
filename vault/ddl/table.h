/* The shape of a table that a target keeps, and its DDL. */
#ifndef DV_VAULT_DDL_TABLE_H
#define DV_VAULT_DDL_TABLE_H

#include "common/ledger/warehouse.h"

/* What a table holds, which decides how a batch is taken out of it again. */
typedef enum {
    TABLE_HISTORY, /* rows are only added, each with its batch_id */
    TABLE_MUTABLE, /* batch_id is the last writer; the row before it is in the before-images */
    TABLE_BEFORE_IMAGES, /* rows of a mutable table as they were before batch _changed_by */
    TABLE_KEYS,          /* surrogate keys of undone versions; never undone */
    TABLE_SNAPSHOTS,     /* derived from other targets */
} table_role;

typedef struct {
    table_role role;
    const char *schema;
    const char *name;
    const char *quoted; /* and qualified */
    names columns;
    names types;
    size_t fixed_count; /* the columns behind these may come later, by ADD COLUMN */
    names ghost_columns;
    names ghost_values;  /* templates */
    names key;           /* the primary key, if it has one */
    names second_key;    /* a further unique key, if it has one */
    bool has_spare_room; /* its pages keep room, so that an update need not touch an index */
    const char *distribution_column; /* as for citus_distribute */
} table;

/* A target's own table, and behind it its auxiliary ones. */
typedef struct {
    table items[4];
    size_t count;
} tables;

/* The suffixes of the auxiliary tables with the roles TABLE_BEFORE_IMAGES and TABLE_KEYS. */
#define BEFORE_IMAGES_SUFFIX "undo"
#define FORMER_KEYS_SUFFIX "keys"

/* The target's own table; and an auxiliary one, <table>_<suffix> in the ledger's schema. */
table *table_own(arena *a, tables *list, const target *t, table_role role);
table *table_auxiliary(arena *a, tables *list, const model *m, const target *t, const char *suffix,
                       table_role role);
const char *table_auxiliary_name(arena *a, const model *m, const target *t, const char *suffix);

/* `ghost` is a template for the ghost row's value, or NULL. */
void table_column(arena *a, table *t, const char *name, const char *type, const char *ghost);

/* Columns of a source, with their declared types; those that the table has are passed over. */
void table_source_columns(arena *a, table *t, const source *s, names columns);

/* load_dts, record_source and batch_id. */
void table_load_columns(arena *a, table *t);

/* Adds the table of before-images for the target's own, once that has all its columns. */
void table_before_images(arena *a, tables *list, const model *m, const target *t);

/* Creates, places and gives it its ghost row. */
bool table_create(const warehouse *w, arena *a, const table *t, dv_error *err);
bool table_add_ghost(const warehouse *w, arena *a, const table *t, dv_error *err);

/* The columns that it has, and their types; none if it does not exist. */
bool table_describe(const warehouse *w, arena *a, const char *quoted, names *columns, names *types,
                    dv_error *err);
void table_ask_for_description(const warehouse *w, const char *quoted); /* ahead of that */

/* Adds the columns that are not among `present`. */
bool table_add_columns(const warehouse *w, arena *a, const table *t, names present, dv_error *err);

typedef struct {
    const char *table; /* quoted and qualified */
    const char *name;  /* of the constraint and its index */
    const char *kind;  /* PRIMARY KEY or UNIQUE */
    names columns;
} table_key;

typedef struct {
    table_key items[2];
    size_t count;
} table_keys;

table_keys table_list_keys(arena *a, const table *t);

/* The statements that add all its keys, and drop them. It must have one. */
const char *table_add_keys_sql(arena *a, const table *t);
const char *table_drop_keys_sql(arena *a, const table *t);

/* Creates `copy` with the columns, constraints and rows of `original`, if that exists. */
bool table_copy(const warehouse *w, arena *a, const char *original, const table *copy,
                dv_error *err);

#endif
