/* From a record to a staged row: its values, their types, the hashes and why it is rejected. */
#ifndef DV_STAGE_COPY_ROW_ENCODER_H
#define DV_STAGE_COPY_ROW_ENCODER_H

#include "stage/copy/copy_binary.h"
#include "stage/copy/row_plan.h"
#include "stage/format/reader.h"

typedef enum { ROW_BLANK, ROW_FILTERED, ROW_REJECTED, ROW_SOUND } row_outcome;

typedef struct {
    row_outcome outcome;
    const uint8_t *keys; /* each key's hash, end to end */
    /* For each key. Of a rejected row, only the grain keys that could be read are no ghosts. */
    const key_traits *traits;
    const char *reason; /* follows "line 7 " */
    bool keys_sure;
    bool may_be_joined; /* as in `fields` */
    bool is_whole;      /* it has a value, or NULL, for each column */
} encoded_row;

/* For one thread and one file. `positions` says where the file has each column of the layout's
 * header, and is NULL if the order is the same. */
typedef struct row_encoder row_encoder;

row_encoder *row_encoder_new(const row_plan *plan, const reader *file, size_t part,
                             const size_t *positions, dv_error *err);
void row_encoder_free(row_encoder *e);

row_decoder row_encoder_decoder(const row_encoder *e);

/* In place of the reader's. */
void row_encoder_use_notes(row_encoder *e, const row_notes *notes);

/* If there are rules, a record of the chunk can be read only once they have been run for it. */
void row_encoder_start_rules(row_encoder *e, const chunk *c);
void row_encoder_offer_to_rules(row_encoder *e, const record *r);
bool row_encoder_run_rules(row_encoder *e, db *conn, dv_error *err);

/* The result lasts until the next call. */
encoded_row row_encoder_read(row_encoder *e, const record *r);

/* Of the row that was just read, by column of the layout. A row that is not whole has its leading
 * values, if any. */
typedef struct {
    const span *values;
    const span *hashed;  /* with the typed ones canonical */
    const bool *unknown; /* it is derived, and that failed */
    const bool *native;  /* as in `fields`, and so by the file's positions */
} encoded_values;

encoded_values row_encoder_values(const row_encoder *e);

/* Whether the sound row that was just read meets delete_when. */
bool row_encoder_is_delete(const row_encoder *e);

/* Hands the sound row that was just read to the COPY. DV_BAD_INPUT if it is too wide. */
bool row_encoder_write(const row_encoder *e, size_t part, int64_t line, copy_binary *to,
                       dv_error *err);

#endif
