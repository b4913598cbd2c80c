/* What the steps of one import share. import.c has their order.
 *
 * The query's rows wait in the temporary table {rows}. It has a column for each value that a
 * baseline saves of the target (saved_target.h) and for each hash, and these two:
 *
 *   _row   the row's number in the query's result
 *   _day   the day of its extract date, counted from 1900 */
#ifndef DV_VAULT_IMPORT_IMPORT_JOB_H
#define DV_VAULT_IMPORT_IMPORT_JOB_H

#include "vault/baseline/batch_layouts.h"
#include "vault/baseline/saved_target.h"
#include "vault/diff/row_values.h"
#include "vault/import/import.h"
#include "vault/import/import_faults.h"

/* A column of the query. */
typedef struct {
    const char *name;
    value_type type; /* that the query gives it */
    size_t to;       /* among the part's columns */
} query_column;

typedef struct {
    const warehouse *w;
    arena *a;
    const target *target;
    const source *source; /* whose batches the history becomes */
    import_result *out;
    import_faults faults;
    /* Binds {table}, {hk} and {rows}; {example} to a text that names a row of {rows}; and, once
     * there are batches, {batch_ids} to them all and {batch_id} to that of a row's _day. */
    sql *q;

    /* import_columns_match sets these. */
    query_column *columns;
    size_t column_count;
    names header; /* the source's columns, as far as the import knows them */
    batch_layouts layouts;
    saved_target *saved;
    saved_part *part;
    names key;       /* the columns of {rows} with the business key */
    names key_names; /* what the query calls them */

    /* import_read sets these, and the result's `end`. */
    int64_t *day_rows;
    size_t day_count;
    instant last_load_dts;
    bool is_untidy; /* some key may have blanks around it, or need normalising */
    bool is_folded; /* some key has a lower-case letter */

    batches batches; /* import_batches_add sets these */
    names touched;   /* the targets whose rows have changed */
} import_job;

/* The first of times, as in a ghost row. */
#define IMPORT_FIRST_TIME "1900-01-01 00:00:00+00"

/* import_columns.c. `shape` is from db_shape. DV_USAGE if columns are missing or unknown. */
bool import_columns_match(import_job *j, const char *shape, dv_error *err);
bool import_columns_have(const import_job *j, const char *name);

/* import_read.c: fills {rows} with the rows that have no fault of their own. */
bool import_read(import_job *j, db *from, const char *select, dv_error *err);

/* import_keys.c, import_satellite.c and import_mart.c. Each notes the faults that it finds. */
typedef struct {
    bool (*check)(import_job *j, dv_error *err);
    bool (*write)(import_job *j, dv_error *err);
} import_kind;

extern const import_kind IMPORT_HUB_OR_LINK, IMPORT_SATELLITE, IMPORT_DIMENSION, IMPORT_FACT;

/* import_keys.c: the business keys of {rows}. */

/* SQL for a column of {rows} that is part of a key, as the key is stored. */
const char *import_keys_tidy(const import_job *j, const char *column);

/* The target's own columns that come from the source, each with SQL over {rows}. */
value_list import_keys_and_values(const import_job *j);

/* Whether the rows of `t` point at those of `other`, directly or through their parent. */
bool import_keys_relies_on(const target *t, const target *other);

bool import_keys_check_spellings(import_job *j, dv_error *err);
bool import_keys_check_unique(import_job *j, dv_error *err);

/* Gives the target, if it is a hub or link, and all its parents the keys that they lack. */
bool import_keys_add(import_job *j, dv_error *err);

/* import_events.c: both do nothing without order_by. In `q`, {events} is a template for rows like
 * those of {rows}, with the {event_key}, {event_digest} and {event_time} of each. */
bool import_events_check(import_job *j, const sql *q, dv_error *err);
bool import_events_write(const import_job *j, const sql *q, dv_error *err);

#endif
