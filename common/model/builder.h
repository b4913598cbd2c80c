/* A model while it is built. Only the model_*.c files use this. */
#ifndef DV_COMMON_MODEL_BUILDER_H
#define DV_COMMON_MODEL_BUILDER_H

#include "common/config/config.h"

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
} source_builder;

typedef struct {
    source_builder *from;
    size_t key;
    size_t *refs;
    size_t ref_count;
    size_t driving_key;
} feed_builder;

typedef struct {
    target *target;
    const section *section;
    feed_builder *feeds;
    size_t feed_count;
} target_builder;

typedef struct {
    arena *a;
    config *config;
    model *model;
    source_builder *sources; /* in the model's order, as the targets are */
    target_builder *targets;
    const timezone_rules **zones; /* those that are loaded */
    size_t zone_count;
} model_builder;

/* builder.c: names, columns, keys and feeds. What finds nothing reports it and gives NULL. */

source_builder *builder_source(model_builder *d, int line, const char *name);
target_builder *builder_target(model_builder *d, int line, target_kind kind, const char *name);
target_builder *builder_find_target(const model_builder *d, target_kind kind, const char *name);
target_builder *builder_of(const model_builder *d, const target *t);

/* The source that a target's `source` names, and the hub or link that its `parent` names. */
source_builder *builder_sole_source(model_builder *d, const target_builder *t);
target_builder *builder_parent(model_builder *d, const target_builder *t);

/* The source's name for a header. */
const char *builder_column_name(model_builder *d, const source_builder *s, const char *header);

/* The columns in `list`, a part of a setting's value, as the source names them. */
names builder_column_names(model_builder *d, const source_builder *s, const setting *where,
                           const char *list);

/* Checks that the source's files can have a column. */
void builder_check_column(model_builder *d, const source_builder *s, int line, const char *column);

/* These check columns and make them part of the source's named ones. `where` may be NULL for
 * builder_columns and builder_column, which then give nothing. */
void builder_use_column(model_builder *d, source_builder *s, int line, const char *column);
names builder_columns_in(model_builder *d, source_builder *s, const setting *where,
                         const char *list);
names builder_columns(model_builder *d, source_builder *s, const setting *where);
const char *builder_column_in(model_builder *d, source_builder *s, const setting *where,
                              const char *text);
const char *builder_column(model_builder *d, source_builder *s, const setting *where);

/* Splits "<name>: <columns>". The name is NULL if there is no colon. */
const char *builder_qualifier(model_builder *d, const setting *where, const char **columns);

/* Whether the name after a setting's dot is short enough for a role or lookup. */
bool builder_check_subject(model_builder *d, const setting *where);

key_case builder_key_case(model_builder *d, const target_builder *t);

typedef struct {
    key_part *items;
    size_t count;
} key_parts;

key_parts builder_parts(model_builder *d, names columns, key_case sensitivity);
void builder_add_parts(model_builder *d, key_parts *parts, const key_part *more, size_t count);
names builder_key_columns(arena *a, const source_key *key);

/* The index of hk_<name>, which must have these parts if the source has it already. */
size_t builder_named_key(model_builder *d, source_builder *s, int line, const char *name,
                         key_parts parts);

/* The index of any key with these parts; a new one is called hk_<kind>_<name>. */
size_t builder_inner_key(model_builder *d, source_builder *s, const char *kind, const char *name,
                         key_parts parts);

feed_builder *builder_find_feed(const target_builder *t, const source_builder *s);
feed_builder *builder_add_feed(model_builder *d, target_builder *t, source_builder *s, size_t key);
void builder_add_ref(model_builder *d, feed_builder *f, size_t key);

/* Adds the payload hd_<table><suffix>, and makes the feeds' keys owners. */
payload *builder_add_payload(model_builder *d, target_builder *t, const char *suffix,
                             names columns);

/* Opens a payload to every column but the feed's key and the source's order_by. */
void builder_open_payload(model_builder *d, const feed_builder *f, payload *p);

void builder_add_type(model_builder *d, source_builder *s, const char *column, value_format format);

/* dated_sections.c */

/* The dated sections of a source, by rising date. */
typedef struct {
    section *items;
    size_t count;
} dated_sections;

dated_sections builder_dated_sections(model_builder *d, const source_builder *s);
void builder_check_dated_names(model_builder *d);

/* The settings of `later`, overridden by those of `dated`. Those that are not set stay, empty. */
section builder_overlay(model_builder *d, const source_builder *s, const section *later,
                        const section *dated);

/* Has `s` read such settings, as a variant of `undated`. */
void builder_use_overlay(model_builder *d, source_builder *s, const section *merged,
                         const source *undated);

/* Makes a source of another draft fit this draft's model. Its signature must be there. */
source builder_variant(model_builder *d, const source_builder *built, const section *dated);

key_values builder_written(model_builder *d, const source_builder *s, const section *own);

/* source_format.c and source.c */
void builder_read_format(model_builder *d, source_builder *s);
void builder_read_types(model_builder *d, source_builder *s);
void builder_type_delete_when(model_builder *d,
                              source_builder *s); /* once every column has its type */
void builder_read_source(model_builder *d, source_builder *s);
void builder_rank_sources(model_builder *d);

/* vault.c, mart.c and pit_bridge.c */
void builder_read_hub(model_builder *d, target_builder *t);
void builder_read_link(model_builder *d, target_builder *t);
void builder_read_satellite(model_builder *d, target_builder *t);
void builder_check_vault(model_builder *d);
void builder_read_dimension(model_builder *d, target_builder *t);
void builder_read_fact(model_builder *d, target_builder *t);
void builder_type_lookups(model_builder *d);
void builder_read_pit(model_builder *d, target_builder *t);
void builder_read_bridge(model_builder *d, target_builder *t);

/* signature.c: for a model that is otherwise finished. */
names builder_key_definition(arena *a, const model *m, const target *t);
const char *builder_signature(arena *a, const model *m, const source *s);

#endif
