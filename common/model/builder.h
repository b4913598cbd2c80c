/* A model while it is built, for the files of this folder only. model_load.h has the order of the
 * steps. A mistake is reported to the config, which keeps the first: see config.h. */
#ifndef DV_COMMON_MODEL_BUILDER_H
#define DV_COMMON_MODEL_BUILDER_H

#include "common/config/config.h"

/* The arrays are those of the source, while they may still change. */
typedef struct {
    source *source;
    const section *section;
    const source *undated; /* NULL unless this is a dated variant of it */
    /* A dated section has unset this key, so a lookup's column does not inherit it either. */
    bool unset_mark;
    bool unset_zone;
    bool unset_pivot;
    names own_names;     /* as in source */
    names text_columns;  /* declared as text */
    value_format locale; /* decimal_mark, timezone and pivot_year */
    column_alias *aliases;
    column_null *column_nulls;
    header_pin *pins;
    typed_column *types;
    source_key *keys;
    key_constant *constants;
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

/* builder.c: names, columns, keys and feeds. A search that fails reports a mistake and gives NULL;
 * those called builder_find_* only give NULL. */

source_builder *builder_source(model_builder *b, int line, const char *name);
target_builder *builder_target(model_builder *b, int line, target_kind kind, const char *name);
target_builder *builder_find_target(const model_builder *b, target_kind kind, const char *name);
target_builder *builder_of(const model_builder *b, const target *t);

/* The source that a target's `source` names, and the hub or link that its `parent` names. */
source_builder *builder_sole_source(model_builder *b, const target_builder *t);
target_builder *builder_parent(model_builder *b, const target_builder *t);

/* The source's name for a header. */
const char *builder_column_name(model_builder *b, const source_builder *s, const char *header);

/* The columns in `list`, a part of a setting's value, as the source names them. */
names builder_column_names(model_builder *b, const source_builder *s, const setting *where,
                           const char *list);

/* Checks that the source's files can have a column. */
void builder_check_column(model_builder *b, const source_builder *s, int line, const char *column);

/* These check columns and make them part of the source's named ones. `where` may be NULL for
 * builder_columns and builder_column, which then give nothing. */
void builder_use_column(model_builder *b, source_builder *s, int line, const char *column);
names builder_columns_in(model_builder *b, source_builder *s, const setting *where,
                         const char *list);
names builder_columns(model_builder *b, source_builder *s, const setting *where);
const char *builder_column_in(model_builder *b, source_builder *s, const setting *where,
                              const char *text);
const char *builder_column(model_builder *b, source_builder *s, const setting *where);

/* Likewise for the parts of a key, which may be constants. */
names builder_key_in(model_builder *b, source_builder *s, const setting *where, const char *list);
names builder_key(model_builder *b, source_builder *s, const setting *where);

/* Splits "<name>: <columns>". The name is NULL if there is no colon. */
const char *builder_qualifier(model_builder *b, const setting *where, const char **columns);

key_case builder_key_case(model_builder *b, const target_builder *t);

typedef struct {
    key_part *items;
    size_t count;
} key_parts;

key_parts builder_parts(model_builder *b, names columns, key_case sensitivity);
void builder_add_parts(model_builder *b, key_parts *parts, const key_part *more, size_t count);
names builder_key_columns(arena *a, const source_key *key);

/* The index of hk_<name>, which must have these parts if the source has it already. */
size_t builder_named_key(model_builder *b, source_builder *s, int line, const char *name,
                         key_parts parts);

/* The index of any key with these parts; a new one is called hk_<kind>_<name>. */
size_t builder_auxiliary_key(model_builder *b, source_builder *s, const char *kind,
                             const char *name, key_parts parts);

feed_builder *builder_find_feed(const target_builder *t, const source_builder *s);
feed_builder *builder_add_feed(model_builder *b, target_builder *t, source_builder *s, size_t key);
void builder_add_ref(model_builder *b, feed_builder *f, size_t key);

/* Adds the payload hd_<table><suffix>, and makes the feeds' keys grain keys. */
payload *builder_add_payload(model_builder *b, target_builder *t, const char *suffix,
                             names columns);

/* Opens a payload to every column but the feed's key and the source's order_by. */
void builder_open_payload(model_builder *b, const feed_builder *f, payload *p);

void builder_add_type(model_builder *b, source_builder *s, const char *column, value_format format);

/* dated_sections.c */

/* The dated sections of a source, by rising date. */
typedef struct {
    section *items;
    size_t count;
} dated_sections;

dated_sections builder_dated_sections(model_builder *b, const source_builder *s);
void builder_check_dated_names(model_builder *b);

/* The settings of `later`, overridden by those of `dated`. Those that are not set stay, empty. */
section builder_overlay(model_builder *b, const source_builder *s, const section *later,
                        const section *dated);

/* Makes `s` read the merged settings, as a dated variant of `undated`. */
void builder_use_overlay(model_builder *b, source_builder *s, const section *merged,
                         const source *undated);

/* Fits a dated source, built and signed by another builder, to this builder's model. */
source builder_variant(model_builder *b, const source_builder *built, const section *dated);

key_values builder_written(model_builder *b, const source_builder *s, const section *own);

/* source_format.c and source.c */
void builder_read_format(model_builder *b, source_builder *s);
void builder_read_types(model_builder *b, source_builder *s);
/* Call it once every column has its type. */
void builder_type_delete_when(model_builder *b, source_builder *s);
void builder_read_source(model_builder *b, source_builder *s);
void builder_rank_sources(model_builder *b);

/* rules.c */
void builder_read_personal(model_builder *b, source_builder *s);
void builder_read_rules(model_builder *b, source_builder *s);
/* Gives the name of the constant's column. */
const char *builder_add_constant(model_builder *b, source_builder *s, const setting *where,
                                 const char *value, names beside);

/* vault.c, mart.c and pit_bridge.c */
void builder_read_hub(model_builder *b, target_builder *t);
void builder_read_link(model_builder *b, target_builder *t);
void builder_read_satellite(model_builder *b, target_builder *t);
void builder_check_vault(model_builder *b);
void builder_read_dimension(model_builder *b, target_builder *t);
void builder_read_fact(model_builder *b, target_builder *t);
void builder_type_lookups(model_builder *b);
void builder_read_pit(model_builder *b, target_builder *t);
void builder_read_bridge(model_builder *b, target_builder *t);

/* model_rename.c */
bool builder_read_old_names(model_builder *b);

/* signature.c: for a model that is otherwise finished. */
names builder_key_definition(arena *a, const model *m, const target *t);
const char *builder_signature(arena *a, const model *m, const source *s);

#endif
