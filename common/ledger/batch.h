/* A batch: one delivery of one source, as the ledger and the archive's journal record it. */
#ifndef DV_COMMON_LEDGER_BATCH_H
#define DV_COMMON_LEDGER_BATCH_H

#include "common/base/text.h"
#include "common/time/clock.h"

typedef enum {
    BATCH_STAGED,
    BATCH_LOADED,
    BATCH_HELD,
    BATCH_FAILED,
    BATCH_SKIPPED,
    BATCH_REPLACED,
    BATCH_ROLLED_BACK,
} batch_status;

/* Why a batch is held, which decides what releases it. */
typedef enum {
    HOLD_NONE,
    HOLD_INPUT,      /* it needs a new file or setting */
    HOLD_CHECKSUM,   /* it needs a new file or checksum file */
    HOLD_LATE,       /* replay merges it in; newer files go on */
    HOLD_REDELIVERY, /* a delta sent again under its name: accept adds it, replay swaps it in */

    /* The rest are guards: accept overrides them, and `guards_off` turns them off. If several
     * apply, the first names the hold. */
    HOLD_STALLED,
    HOLD_FUTURE_DATE,
    HOLD_REPEATED,
    HOLD_REJECTS,
    HOLD_NOTHING_USABLE,
    HOLD_MISSING_PART,
    HOLD_DELETES,
    HOLD_CUT_SHORT,
    HOLD_DELAYED_DELETES,
} hold_kind;

enum { FIRST_GUARD = HOLD_STALLED, HOLD_KINDS = HOLD_DELAYED_DELETES + 1 };

/* A bit for each of the holds that accept can override. */
typedef unsigned guard_set;
#define GUARD(hold) (1U << (hold))

typedef struct {
    const char *name;     /* below the fixed folder of the source's pattern; valid UTF-8 */
    const char *path;     /* where it was delivered; NULL to read it from the archive */
    const char *checksum; /* hex MD5, SHA-1 or SHA-256 that its checksum file promises, or NULL */
    const char *identity; /* size, inode, mtime and ctime when it was found, or NULL */
    const char *sha256;   /* hex; NULL until it has been read */
    int64_t bytes;
    /* If erasure has rewritten it: of the text that the archive has in its place. Else NULL. */
    const char *rewritten_sha256;
} batch_file;

/* The SHA-256 of what the archive keeps for the file. */
static inline const char *batch_file_stored_sha256(const batch_file *file)
{
    return file->rewritten_sha256 ? file->rewritten_sha256 : file->sha256;
}

typedef struct {
    int64_t id; /* 0 until it is in the ledger */
    const char *source;
    instant extract_dts;
    /* Its place among the batches of its date: its id, or the place of the one that it replaced. */
    int64_t arrival;
    instant load_dts; /* NO_INSTANT until it has one */
    batch_status status;
    batch_file *files; /* in the order of their parts */
    size_t file_count;
    names header;
    names labels; /* the header as the file spells it; none if that is not known */
    int64_t rows_read;
    int64_t rows_staged;
    int64_t rows_unchanged;
    int64_t rows_filtered; /* by `where` */
    int64_t rows_rejected;
    bool one_off;              /* given with --file, not found in the inbox */
    bool added;                /* a redelivery that accept has added, keeping the earlier batch */
    guard_set accepted;        /* the guards that accept has overridden */
    bool loaded_before;        /* so a replay does not hold it again */
    int64_t tolerated_rejects; /* its rejects back then; more than these hold it again */
    bool deletes_waiting;
    bool pruned;           /* its files are gone; if it is loaded, its rows are in the baseline */
    bool ends_line;        /* each file has a final line end; once loaded, the next should */
    names last_keys;       /* as stage/cdc/last_keys.h spells them */
    const char *watermark; /* a query's high mark; for a query on the stage, its inputs' ids */
    const char *signature; /* of its source when it was last staged */
    names settings;        /* the read settings that it was staged with; none if not known */
    /* NULL, or the table whose imported history it stands for. Such a batch is pruned, and its one
     * file is only a name. */
    const char *imported;
    /* The name of the file that it leaves for the next batch, or NULL. */
    const char *fingerprint_file;

    hold_kind hold;
    guard_set shown; /* the guards that the user was told of, which accept would override */
    const char *reason;
    const char *detail;
    const char *hint;
} batch;

#endif
