/* The table that one batch is staged into. stage.h describes its columns. */
#ifndef DV_STAGE_STAGE_TABLE_H
#define DV_STAGE_STAGE_TABLE_H

#include "stage/stage_types.h"

/* Creates it, and gives the COPY statement that takes the encoder's rows. NULL on failure. */
const char *stage_table_create(arena *a, const stage_request *request, const layout *l,
                               dv_error *err);

bool stage_table_drop(arena *a, const stage_request *request, dv_error *err);

#endif
