/* What the config file says, checked and resolved: the sources, the targets, and the feeds that
 * join one source to one target. model_load.h builds it, and after that only model_locate_target
 * and model_rename_back change it. Every name in it is normalised (see identifier.h). */
#ifndef DV_COMMON_MODEL_MODEL_H
#define DV_COMMON_MODEL_MODEL_H

#include "common/ledger/batch.h"
#include "common/types/hash.h"
#include "common/types/value.h"

typedef struct source source;
typedef struct target target;

/* A number of rows, or a percentage of them. */
typedef struct {
    double amount;
    bool percent;
} threshold;

typedef struct {
    const char *column;
    names headers;
} column_alias;

typedef struct {
    const char *column;
    value_format format;
} typed_column;

typedef struct {
    const char *column;
    names words;
    bool typed; /* the column has a type, so a word is NULL even in quotes or between blanks */
} column_null;

/* header.<column>: where several headers normalise to one name, the one that is this column. */
typedef struct {
    const char *column;
    const char *label;
} header_pin;

typedef enum { TRIM_UNSET, TRIM_NO, TRIM_YES } trim_mode;
typedef enum { TOTALS_REJECT, TOTALS_SKIP, TOTALS_KEEP } total_rule;
typedef enum { FILE_BY_NAME, FILE_CSV, FILE_JSONL, FILE_JSON, FILE_PARQUET, FILE_XLSX } file_kind;

/* The values of `format`, from FILE_CSV on, and then NULL. Each is also a file's ending. */
extern const char *const FILE_KIND_WORDS[];

static inline const char *file_kind_word(file_kind kind)
{
    return FILE_KIND_WORDS[kind - FILE_CSV];
}

typedef struct {
    file_kind kind;
    const char *member;         /* a pattern for the file inside a zip or tar, or NULL */
    const char *sheet;          /* of a workbook, or NULL */
    const char *convert;        /* a command, which may hold a secret; or NULL */
    char delimiter;             /* 0: whichever of , ; tab | the header shows */
    const char *long_delimiter; /* of several bytes, the first of which is `delimiter`; or NULL */
    char quote;                 /* 0: none */
    char escape;                /* 0: none */
    const char *encoding;       /* an iconv name; NULL for UTF-8 */
    bool has_header;
    names columns;        /* of a file without a header */
    const size_t *widths; /* in characters */
    size_t width_count;
    names null_words;
    const column_null *column_nulls;
    size_t column_null_count;
    trim_mode trim;
    bool pad_short_rows;
    total_rule total_rows;
    size_t skip_lines;         /* non-empty lines above the rows of a file without a header */
    const char *trailer;       /* the last line, with {count} and *; NULL for none */
    const char *comment;       /* what a comment line starts with; NULL for none */
    size_t extra_header_lines; /* lines of the header after its first */
    size_t footer_lines;       /* non-blank lines at the end, or above the trailer */
    const header_pin *pins;
    size_t pin_count;
    /* Those of the config, and one to <name>_src for each of the source's own_names. */
    const column_alias *aliases;
    size_t alias_count;
} file_format;

typedef struct {
    const char *column;
    bool exact; /* key_case = exact */
} key_part;

/* One hash key column of a source's stage. */
typedef struct {
    const char *name; /* hk_customer */
    const key_part *parts;
    size_t part_count;
    /* A grain key: some satellite, dimension, fact or non-historized link keeps its rows by this
     * key, or has it as its driving key. A row whose grain key is empty is rejected. */
    bool is_grain;
} source_key;

/* The columns under one hashdiff. */
typedef struct {
    const char *name;   /* hd_sat_customer, hd_dim_customer_type1 */
    names columns;      /* those that the config names */
    bool open;          /* it also takes every other column of the file that is not excluded */
    names excluded;     /* `exclude`, the key's columns and `order_by` */
    bool without_order; /* it also leaves out the `order_by` of a dated section */
} payload;

/* How one source feeds one target. Keys are indexes into the source's keys. */
typedef struct {
    const target *target;
    const source *source;
    size_t key; /* the target's key; for a satellite its parent's; for a hub refs[0] */
    /* A hub: each key that names it, `from` before roles. A link: one for each role.
     * A fact: one for each lookup. */
    const size_t *refs;
    size_t ref_count;
    size_t driving_key; /* of an effectivity satellite's link, or NOT_FOUND */
} feed;

typedef struct {
    const char *key; /* "null", "type.born" */
    const char *value;
} key_value;

typedef struct {
    key_value *items;
    size_t count;
} key_values;

typedef enum { RULE_DERIVE, RULE_WHERE, RULE_CHECK } rule_kind;

/* An expression in PostgreSQL's SQL, over one row. */
typedef struct {
    rule_kind kind;
    const char *key;    /* "derive.full_name", "where" or "check.email" */
    const char *column; /* the one that it derives, or NULL */
    const char *expression;
    const char *place; /* in the config, as "dvload.ini:12" */
    names names;       /* each of its words that may be a column */
} hard_rule;

/* A constant in a key is a column that the client fills. It is NULL where all the key's other
 * columns are, so that an empty key stays empty. */
typedef struct {
    const char *column;
    const char *value;
    names beside; /* those other columns */
} key_constant;

/* personal.<name> */
typedef struct {
    const char *name; /* of a hub or dimension */
    names columns;
} personal_columns;

typedef enum { SOURCE_FILES, SOURCE_COMMAND, SOURCE_QUERY, SOURCE_STAGE_QUERY } source_kind;

struct source {
    const char *name;
    const char *renamed_from;  /* or NULL */
    const char *record_source; /* its label; NULL if that is its name. See read_settings_label */
    source_kind kind;
    bool full;

    const char *files; /* the pattern, relative to the model's directory */
    names parts;       /* what {part} stands for; none for numbers */
    const char *done_marker;
    const char *checksum_file;
    int64_t every_seconds; /* 0 for none */
    int64_t settle_seconds;
    int64_t keep_archive_seconds; /* its own or the warehouse's; 0 for ever */

    file_format format;
    names optional;
    const typed_column *types;
    size_t type_count;

    threshold max_rejects;
    threshold max_deleted;
    bool max_deleted_is_set;
    guard_set guards_off;
    names order_columns;        /* each has a type */
    const char *order_by;       /* the first order column, which dates a change; or NULL */
    names former_order_columns; /* those of earlier dated sections */
    const char *delete_column;
    const char *delete_value;
    const char *delete_canonical; /* delete_value as canonical text, if its column has a type */
    bool select_changed;
    const personal_columns *personal;
    size_t personal_count;

    const hard_rule *rules; /* in the config's order */
    size_t rule_count;
    names derived_columns;
    const key_constant *constants;
    size_t constant_count;
    names computed_columns; /* the derived ones and the constants: no file needs to have them */

    const char *command;
    const char *query;
    const char *connect;     /* may hold a password */
    int64_t timeout_seconds; /* the longest that a command or query may be silent; 0 for no limit */
    const char *watermark;
    const char *overlap; /* a number, or an interval as PostgreSQL writes it */
    names after;
    names latest; /* inputs in `after` that are read as of their newest extract, not the day's */

    /* Within one extract date, batches load by rank and then by name. A source ranks above those
     * whose dimensions its facts look up, and above those it comes `after`. */
    size_t rank;
    names named_columns; /* every column that the config names for it, keys first */
    names own_names; /* columns that dvload adds, such as hk_x; a header of such a name gets _src */
    names excluded_columns; /* named only by `exclude`, and so not in named_columns */
    const source_key *keys;
    size_t key_count;
    const feed *feeds; /* in the order of the model's targets */
    size_t feed_count;
    /* A digest of every setting that decides what a file of this source stages and loads. It leaves
     * out where files come from, `select` and the two thresholds. */
    const char *signature;

    /* The source as its dated sections have it, by rising `until`. Each is a whole source with the
     * same name, keys and feeds; the feeds point back at the undated one. */
    const source *dated;
    size_t dated_count;
    instant until;      /* of a dated source: the last extract date that it applies to */
    key_values written; /* its own section's lines, not expanded; an empty value means "not set" */
};

/* In the order in which a batch applies them. */
typedef enum {
    TARGET_HUB,
    TARGET_LINK,
    TARGET_SATELLITE,
    TARGET_DIMENSION,
    TARGET_FACT,
    TARGET_PIT,
    TARGET_BRIDGE,
} target_kind;

typedef enum { KEY_CASE_UNSET, KEY_CASE_FOLD, KEY_CASE_EXACT } key_case;
typedef enum { NO_MATCH_INFER, NO_MATCH_UNKNOWN, NO_MATCH_REJECT } no_match;
typedef enum { PAYLOAD_VERSIONED, PAYLOAD_OVERWRITTEN } payload_index;

typedef struct {
    const char *name; /* the hub's, or the role's */
    const target *hub;
} link_role;

typedef struct {
    const char *name;
    const target *dimension;
    names columns;
    const char *at; /* a date or timestamp column; NULL for the extract date */
} fact_lookup;

/* One hop of a bridge: from the hub before, over a link, to the next hub. */
typedef struct {
    const target *link;
    size_t from_role;
    size_t to_role;
} bridge_hop;

struct target {
    target_kind kind;
    const char *name;
    const char *renamed_from; /* the table's old name, or NULL */
    const char *configured_schema;
    const char *schema; /* where its table is; the configured one, once a run has moved it */
    const char *auxiliary_schema; /* of the tables that it keeps for dvload's own use */
    const char *table; /* hub_, link_, sat_, dim_, fact_, pit_ or bridge_, and the name */
    /* hk_<name> for a hub, link, dimension or fact; the parent's for a satellite or pit; the first
     * hub's for a bridge. */
    const char *hash_key;
    names key_columns; /* a hub's, dimension's or fact's key; a link's `child` */
    key_case key_case;
    const feed *const *feeds; /* one for each source; none for a pit or bridge */
    size_t feed_count;

    /* A satellite, fact or non-historized link has one; a fact's includes its lookups' columns.
     * A dimension has two, type 2 and type 1. An effectivity satellite has none. */
    payload payloads[2];
    size_t payload_count;

    const link_role *roles; /* in the order of the link's key */
    size_t role_count;
    names driving_roles;  /* of a link, in the order of its roles */
    const target *parent; /* of a satellite or pit; a bridge's first hub */
    bool multi_active;
    const fact_lookup *lookups;
    size_t lookup_count;
    no_match no_match;
    const target *const *satellites; /* of a pit */
    size_t satellite_count;
    const bridge_hop *hops;
    size_t hop_count;

    /* The settings that stored rows depend on, so that changing one needs a rebuild. Each is a
     * short readable fact, "topic = value": the hash and its rules, the key's columns with their
     * order, types and case (for each source under a topic of its own), the parent, roles, driving
     * key, order_by, multi_active, lookups, a pit's satellites, a bridge's path. Topics may come
     * and go, as with a new source; one that stays must keep its value. Payload columns are not in
     * it. The ledger stores it as targets.recipe. */
    names key_definition;
};

typedef struct {
    arena *arena;          /* holds the model */
    const char *path;      /* of the config file, as given */
    const char *directory; /* absolute */
    const char *url;       /* NULL if unset; may hold a password */
    const char *archive;   /* absolute */
    bool compress_archive;
    int64_t keep_archive_seconds; /* 0 for ever */
    size_t keep_batches;
    size_t jobs;
    size_t memory; /* bytes, for the fingerprints of select = changed */
    hash_settings hash;
    bool distributed;
    const char *schema_prefix; /* "" for none */
    const char *stage_schema;
    const char *ledger_schema;

    source *sources; /* by name */
    size_t source_count;
    target *targets; /* by kind, then in the config's order */
    size_t target_count;
} model;

/* NULL if there is none. A target is found by its table's name. */
const source *model_source(const model *m, const char *name);
const target *model_target(const model *m, const char *table);

/* Every schema that the model needs. */
names model_schemas(arena *a, const model *m);

/* The target's configured schema without the prefix. */
const char *model_schema_key(const model *m, const target *t);

/* Notes where a target's table is now. A table that the model lacks is ignored. */
void model_locate_target(const model *m, const char *table, const char *schema);

/* The source with the settings that apply to an extract of this date. NULL if there is none. */
const source *model_source_at(const model *m, const char *name, instant extract_dts);

/* The value of a constant's column, or NULL for any other. */
const char *model_constant(const source *s, const char *column);

/* Whether `count` of `total` is more than the limit allows. */
bool model_exceeds(threshold limit, int64_t count, int64_t total);

/* The column's index in the source's types, or NOT_FOUND; and its type, text if it has none. */
size_t model_type_index(const source *s, const char *column);
value_type model_type(const source *s, const char *column);

#endif
