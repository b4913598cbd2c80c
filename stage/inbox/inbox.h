/* Finds a source's deliveries by its pattern. It opens no data file and changes nothing. */
#ifndef DV_STAGE_INBOX_INBOX_H
#define DV_STAGE_INBOX_INBOX_H

#include "common/ledger/batch.h"
#include "common/model/model.h"

typedef struct delivery_origin delivery_origin;

typedef struct {
    instant extract_dts;
    bool dated;        /* by its name, not by its modification time */
    batch_file *files; /* with name, path, checksum, identity and bytes */
    size_t file_count;
    const char *waits_for;  /* NULL if it is complete; else such as `part 2 of "a_{part}.csv"` */
    bool has_unknown_part;  /* then it waits for the user, and not for the sender */
    int64_t settle_seconds; /* 0 if something else shows that its files are whole */
    /* Of numbered parts without a date, the one that was written first, and when; else NULL. */
    const char *oldest_part;
    instant oldest_modified;
    const delivery_origin *origin; /* for inbox_examine */
} delivery;

typedef struct {
    delivery *items; /* by extract date, then by name */
    size_t count;
} deliveries;

/* Remembers the folders that it has listed, so that many sources can share one. */
typedef struct inbox inbox;

inbox *inbox_new(arena *a, const model *m);

/* `s` is the undated source. The patterns of its dated sections are searched too. */
bool inbox_find(inbox *box, const source *s, deliveries *out, dv_error *err);

/* The two steps of inbox_find. The first opens no file, and leaves out `waits_for` and the
 * checksums. The second adds them to one delivery, so old deliveries need not cost a read. */
bool inbox_list(inbox *box, const source *s, deliveries *out, dv_error *err);
bool inbox_examine(inbox *box, delivery *d, dv_error *err);

/* Paths, relative to the config, of files in the sources' folders that are no source's data, done
 * marker or checksum file. */
bool inbox_strays(inbox *box, names *out, dv_error *err);

/* If the folder that the source's pattern starts with is not there, a message that says so; else
 * NULL. For a remote folder that is an error of inbox_list instead. */
const char *inbox_missing_folder(arena *a, const model *m, const source *s);
#define INBOX_FOLDER_HINT "Mount or create it, or correct \"files\"."

/* The folder that the source's pattern starts with, if that is in a bucket and has no object; else
 * NULL. The store cannot tell whether it was emptied or is misspelled. */
const char *inbox_vacant_folder(arena *a, const source *s);

/* Whether any of its patterns, of any period, names a remote store. */
bool inbox_is_remote(const source *s);

/* Whether `parts`, or a name such as 2of3, shows that the batch has all its files. */
bool inbox_counts_parts(arena *a, const source *s, const batch *b);

/* One file that the user names. Without `date`, the source's pattern or else the modification
 * time dates it. */
bool inbox_single(arena *a, const source *s, const char *path, instant date, delivery *out,
                  dv_error *err);

#endif
