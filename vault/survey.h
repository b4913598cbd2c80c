/* What `run` would find, for status and check. Nothing is changed and no lock is taken. */
#ifndef DV_VAULT_SURVEY_H
#define DV_VAULT_SURVEY_H

#include "common/warehouse.h"
#include "stage/inbox.h"

/* The source's deliveries that are no batch yet, those that wait for something included. */
bool survey_inbox(const warehouse *w, arena *a, inbox *box, const source *s, deliveries *out,
                  dv_error *err);

typedef struct {
    size_t days_due; /* that `run` would query */
    names awaited;   /* the inputs that are behind the others */
} query_survey;

/* For a query on the stage, in a warehouse that exists. */
bool survey_query(const warehouse *w, arena *a, const source *s, query_survey *out, dv_error *err);

/* Fails as `run` would if the config contradicts the warehouse, or the archive is not this
 * warehouse's or is ahead of it. `notes` gets what `run` would say, such as that a target lacks
 * the past. */
bool survey_warehouse(const warehouse *w, arena *a, names *notes, dv_error *err);

#endif
