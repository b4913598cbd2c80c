/* The journal: a copy of the ledger that makes the archive describe itself.
 *
 * Line 1 has the format and the warehouse's id. Each later line has a revision, a holder, and the
 * whole record of a batch, a column order, an erasure, the renames, the baseline or a takeover; the
 * last line for each counts. The ledger commits first, so the journal can only lag, unless the
 * database has been put back to an earlier state.
 *
 * An archive serves one database, its holder. A database takes it over by a rebuild, by writing a
 * lost journal anew, or by being a copy of the holder that is the first to write. It then gives
 * itself a new random name as the holder, by which every earlier database knows that it is out. */
#ifndef DV_COMMON_JOURNAL_JOURNAL_H
#define DV_COMMON_JOURNAL_JOURNAL_H

#include "common/ledger/erasures.h"
#include "common/ledger/ledger.h"

typedef enum {
    JOURNAL_OURS,    /* it may lag, or be empty */
    JOURNAL_ABSENT,  /* there is no such file */
    JOURNAL_AHEAD,   /* it has changes that the database lacks; the database may be empty */
    JOURNAL_TAKEN,   /* another database of this warehouse has taken the archive over */
    JOURNAL_FOREIGN, /* both have batches, of different warehouses */
} journal_standing;

bool journal_compare(const warehouse *w, arena *a, journal_standing *out, dv_error *err);

/* The DV_FAILED, with its remedy, for a journal that is ahead, taken or foreign. */
bool journal_refuse(const warehouse *w, arena *a, journal_standing standing, dv_error *err);

/* Before the first change of a command, outside a transaction: makes sure that the journal is
 * there, can be written, is up to date and names this database as its holder. The archive's folder
 * must exist. `*anew` says whether the journal had to be written from its start. */
bool journal_claim(const warehouse *w, bool *anew, dv_error *err);

/* Appends what the ledger has committed since. Call it outside a transaction. */
bool journal_sync(const warehouse *w, bool durable, dv_error *err);

/* Writes it anew, durably, so that no superseded line is left. Call it outside a transaction, under
 * every lock. */
bool journal_rewrite(const warehouse *w, dv_error *err);

typedef struct {
    const char *warehouse_id;
    const char *holder;
    int64_t revision;
    batches batches; /* by id */
    column_orders orders;
    erasures erasures;
    names renames;        /* as for ledger_renames */
    const char *baseline; /* as for ledger_baseline */
} journal_contents;

typedef enum {
    JOURNAL_FOR_AUDIT,
    JOURNAL_FOR_DRY_RUN,
    JOURNAL_FOR_REBUILD, /* also makes sure that the journal could be written */
} journal_purpose;

/* Reads every line. */
bool journal_read(arena *a, const model *m, journal_purpose purpose, journal_contents *out,
                  dv_error *err);

/* Inside a transaction: makes the database that warehouse, and the archive's next holder. */
bool journal_take_over(const warehouse *w, arena *a, const journal_contents *journal,
                       dv_error *err);

#endif
