/* The ledger's record of erasures: when each ran, what it changed, and how its keys are recognised.
 * It has no key, only keyed hashes, whose secret is in the archive. */
#ifndef DV_COMMON_LEDGER_ERASURES_H
#define DV_COMMON_LEDGER_ERASURES_H

#include <jansson.h>

#include "common/ledger/warehouse.h"

/* The hashes are keyed, and in hex. */
typedef struct {
    const char *hash;
    const char *token_hash; /* of the whole key as it is after the erasure */
    const char *word_hash;  /* of its first replaced part, for text that has no columns */
    names token;            /* for each part: its replacement, "" for none, or NULL if it stays */
} erased_key;

/* Which keys are meant, and how they were compared when they were erased. */
typedef struct {
    names targets; /* the tables of the hubs and dimensions that have the key */
    names sites;   /* "source column ...", for when the config no longer has those tables */
    names types;   /* of each part; "mixed" where the sources disagree */
    hash_rules rules;
    bool exact;
    const char *secret_digest;
} key_kind;

typedef struct {
    int64_t id;
    key_kind kind;
    erased_key *keys; /* those that no earlier erasure has */
    size_t key_count;
    bool is_finished;   /* nothing is left in the journal, the caches or old files */
    const char *record; /* the whole row, as JSON */
} erasure;

typedef struct erasures {
    erasure *items; /* oldest first */
    size_t count;
} erasures;

typedef struct {
    int64_t files;
    int64_t records;
    int64_t rows_removed;
    int64_t rows_added;
} erasure_counts;

/* Reads them into w->erasures. Opening the warehouse and taking a command's locks do that. */
bool erasures_read(warehouse *w, dv_error *err);
void erasures_ask_ahead(const warehouse *w);
bool erasures_are_finished(const erasures *all);

/* Inside a transaction: adds an unfinished one. */
bool erasures_add(const warehouse *w, arena *a, const char *name, const erasure *e,
                  erasure_counts counts, dv_error *err);

/* Of them all. */
bool erasures_mark_finished(const warehouse *w, bool finished, dv_error *err);

/* False if the journal's record is not one. */
bool erasures_from_json(arena *a, const json_t *record, erasure *out);

/* Inside a transaction: makes the journal's erasures the ledger's. Those that it lacked are
 * unfinished. */
bool erasures_restore(const warehouse *w, erasures journal, dv_error *err);

#endif
