/* What the model makes of one header: which columns go under each hashdiff, and in what order. */
#ifndef DV_COMMON_MODEL_LAYOUT_H
#define DV_COMMON_MODEL_LAYOUT_H

#include "common/model/model.h"

/* For one payload, every column that it ever had, in the order of first appearance. */
typedef struct {
    const char *payload;
    names columns;
} column_order;

typedef struct {
    column_order *items;
    size_t count;
} column_orders;

typedef struct {
    const payload *payload;
    names order;   /* the known order, and behind it what is new in this header */
    names columns; /* those that are stored now: the named ones, and an open payload's others */
    /* What hash_diff takes, in order. A NULL name, or one that the header lacks, gives NULL. */
    names slots;
    /* NULL, or a name under which the ledger must keep `order` too: see layout_mark. */
    const char *mark;
} payload_layout;

typedef struct {
    names header;
    names columns; /* the header, then the derived columns that it lacks, then the constants */
    names absent;  /* named in the config but not among those: they stage as NULL */
    const payload_layout *payloads;
    size_t payload_count;
} layout;

/* AutomateDV's hashdiff sorts a column such as valid_from_src by the name that it was delivered
 * under. Ledger format 1 sorted by the stored name, and a payload that was hashed that way must
 * keep that order, even in a rebuild. Where the two orders differ, a newer payload is therefore
 * marked: the ledger keeps its column order a second time, under the name that this returns. */
const char *layout_mark(arena *a, const char *payload_name);

const layout *layout_build(arena *a, const model *m, const source *s, names header,
                           column_orders known);

const payload_layout *layout_payload(const layout *l, const payload *p);

/* The columns of an earlier batch, as today's aliases name them. */
names layout_aliased(arena *a, const file_format *format, names columns);

/* The columns that a file must have: those the config names, and those of the batch before that an
 * open payload stores, less the optional ones. `later` holds the columns of later batches: a file
 * may lack one of those, unless it is part of a key or the batch before had it. A source's first
 * file, for which `before` is empty, must also have the excluded columns, so that a mistyped
 * `exclude` cannot let a column through. */
names layout_required(arena *a, const source *s, names before, names later);

#endif
