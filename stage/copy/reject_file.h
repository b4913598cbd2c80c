/* Keeps refused rows in a working file until their batch has an id. */
#ifndef DV_STAGE_COPY_REJECT_FILE_H
#define DV_STAGE_COPY_REJECT_FILE_H

#include "stage/copy/row_encoder.h"

/* It has no file until it has a row. Release it with reject_file_free. */
reject_file *reject_file_new(const char *folder, size_t key_count, size_t hash_bytes);

/* Any thread may call it. */
bool reject_file_add(reject_file *s, size_t part, const record *r, const encoded_row *row,
                     dv_error *err);

/* The text with each byte that PostgreSQL would not take as \xNN. */
char *reject_file_readable(arena *a, span raw);

#endif
