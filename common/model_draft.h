/* A model while it is built. Only the model_*.c files use this. */
#ifndef DV_COMMON_MODEL_DRAFT_H
#define DV_COMMON_MODEL_DRAFT_H

#include "common/config.h"

/* The arrays are those of the source, while they may still change. */
typedef struct {
    source *source;
    const section *section;
    const source *undated; /* NULL unless this is a dated variant of it */
    bool unset_mark;       /* by a dated section, so that lookups inherit no decimal_mark */
    bool unset_zone;       /* nor a timezone */
    bool unset_pivot;      /* nor a pivot_year */
    names own_names;       /* dvload's columns beside this source's, which no header may take */
    names text_columns;    /* declared as text */
    value_format locale;   /* decimal_mark, timezone and pivot_year */
    column_alias *aliases;
    column_null *column_nulls;
    header_pin *pins;
    typed_column *types;
    source_key *keys;
} source_draft;

typedef struct {
    source_draft *from;
    size_t key;
    size_t *refs;
    size_t ref_count;
    size_t driving_key;
} feed_draft;

typedef struct {
    target *target;
    const section *section;
    feed_draft *feeds;
    size_t feed_count;
} target_draft;

typedef struct {
    arena *a;
    config *config;
    model *model;
    source_draft *sources; /* in the model's order, as the targets are */
    target_draft *targets;
    const timezone_rules **zones; /* those that are loaded */
    size_t zone_count;
} draft;

/* model_draft.c: names, columns, keys and feeds. What finds nothing reports it and gives NULL. */

source_draft *draft_source(draft *d, int line, const char *name);
target_draft *draft_target(draft *d, int line, target_kind kind, const char *name);
target_draft *draft_find_target(const draft *d, target_kind kind, const char *name);
target_draft *draft_of(const draft *d, const target *t);

/* The source that a target's `source` names, and the hub or link that its `parent` names. */
source_draft *draft_sole_source(draft *d, const target_draft *t);
target_draft *draft_parent(draft *d, const target_draft *t);

/* The source's name for a header. */
const char *draft_column_name(draft *d, const source_draft *s, const char *header);

/* The columns in `list`, a part of a setting's value, as the source names them. */
names draft_column_names(draft *d, const source_draft *s, const setting *where, const char *list);

/* Checks that the source's files can have a column. */
void draft_check_column(draft *d, const source_draft *s, int line, const char *column);

/* These check columns and make them part of the source's named ones. `where` may be NULL for
 * draft_columns and draft_column, which then give nothing. */
void draft_use_column(draft *d, source_draft *s, int line, const char *column);
names draft_columns_in(draft *d, source_draft *s, const setting *where, const char *list);
names draft_columns(draft *d, source_draft *s, const setting *where);
const char *draft_column_in(draft *d, source_draft *s, const setting *where, const char *text);
const char *draft_column(draft *d, source_draft *s, const setting *where);

/* Splits "<name>: <columns>". The name is NULL if there is no colon. */
const char *draft_qualifier(draft *d, const setting *where, const char **columns);

/* Whether the name after a setting's dot is short enough for a role or lookup. */
bool draft_check_subject(draft *d, const setting *where);

key_case draft_key_case(draft *d, const target_draft *t);

typedef struct {
    key_part *items;
    size_t count;
} key_parts;

key_parts draft_parts(draft *d, names columns, key_case sensitivity);
void draft_add_parts(draft *d, key_parts *parts, const key_part *more, size_t count);
names draft_key_columns(arena *a, const source_key *key);

/* The index of hk_<name>, which must have these parts if the source has it already. */
size_t draft_named_key(draft *d, source_draft *s, int line, const char *name, key_parts parts);

/* The index of any key with these parts; a new one is called hk_<kind>_<name>. */
size_t draft_inner_key(draft *d, source_draft *s, const char *kind, const char *name,
                       key_parts parts);

feed_draft *draft_find_feed(const target_draft *t, const source_draft *s);
feed_draft *draft_add_feed(draft *d, target_draft *t, source_draft *s, size_t key);
void draft_add_ref(draft *d, feed_draft *f, size_t key);

/* Adds the payload hd_<table><suffix>, and makes the feeds' keys owners. */
payload *draft_add_payload(draft *d, target_draft *t, const char *suffix, names columns);

/* Opens a payload to every column but the feed's key and the source's order_by. */
void draft_open_payload(draft *d, const feed_draft *f, payload *p);

void draft_add_type(draft *d, source_draft *s, const char *column, value_format format);

/* model_dated.c */

/* The dated sections of a source, by rising date. */
typedef struct {
    section *items;
    size_t count;
} dated_sections;

dated_sections draft_dated_sections(draft *d, const source_draft *s);
void draft_check_dated_names(draft *d);

/* The settings of `later`, overridden by those of `dated`. Those that are not set stay, empty. */
section draft_overlay(draft *d, const source_draft *s, const section *later, const section *dated);

/* Has `s` read such settings, as a variant of `undated`. */
void draft_use_overlay(draft *d, source_draft *s, const section *merged, const source *undated);

/* Makes a source of another draft fit this draft's model. Its signature must be there. */
source draft_variant(draft *d, const source_draft *built, const section *dated);

key_values draft_written(draft *d, const source_draft *s, const section *own);

/* model_format.c and model_source.c */
void draft_read_format(draft *d, source_draft *s);
void draft_read_types(draft *d, source_draft *s);
void draft_type_delete_when(draft *d, source_draft *s); /* once every column has its type */
void draft_read_source(draft *d, source_draft *s);
void draft_rank_sources(draft *d);

/* model_vault.c, model_mart.c and model_assist.c */
void draft_read_hub(draft *d, target_draft *t);
void draft_read_link(draft *d, target_draft *t);
void draft_read_satellite(draft *d, target_draft *t);
void draft_check_vault(draft *d);
void draft_read_dimension(draft *d, target_draft *t);
void draft_read_fact(draft *d, target_draft *t);
void draft_type_lookups(draft *d);
void draft_read_pit(draft *d, target_draft *t);
void draft_read_bridge(draft *d, target_draft *t);

/* model_recipe.c: for a model that is otherwise finished. */
names draft_recipe(arena *a, const model *m, const target *t);
const char *draft_signature(arena *a, const model *m, const source *s);

#endif
