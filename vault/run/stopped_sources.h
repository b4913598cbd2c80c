/* Which sources must wait for a replay, because the config no longer fits a target's history.
 *
 * A source is stopped if its batches would write or read that target: it feeds it, its fact looks
 * it up, or its dimension moves that fact's pointers. The other sources go on, as they do beside a
 * held batch. Say that a and b feed one hub, each with a satellite, and q queries a's stage:
 *
 *   what no longer fits   stopped
 *   a's satellite         a, q
 *   the hub               a, b, q
 *   `hash`                every source, also a new one
 *
 * Meanwhile the target is left as it is, so the old config can still be put back. */
#ifndef DV_VAULT_RUN_STOPPED_SOURCES_H
#define DV_VAULT_RUN_STOPPED_SOURCES_H

#include "vault/ddl/schema_review.h"

typedef struct {
    names sources;
    names targets;  /* that are left as they are, for the warehouse's stopped_targets */
    dv_error why;   /* if there is such a target */
    names widening; /* the other targets, whose integer columns become decimals before a load */
    bool config_has_changed; /* some table is not yet as the config has it */
} stopped_sources;

/* The warehouse must have no stopped_targets yet. `failed_widening` is NULL, or the error of an
 * attempt to widen columns, whose targets then count as not fitting. */
bool stopped_sources_find(const warehouse *w, arena *a, const dv_error *failed_widening,
                          stopped_sources *out, dv_error *err);

/* Fails with the cause if one of these sources is stopped. None means all. */
bool stopped_sources_allow(const stopped_sources *stopped, names selected, dv_error *err);

/* The cause in a few sentences, for a command that it does not concern. */
const char *stopped_sources_note(arena *a, const stopped_sources *stopped);

#endif
