/* Changes values in a record of delimited or fixed-width text. */
#ifndef DV_STAGE_CSV_CSV_EDITOR_H
#define DV_STAGE_CSV_CSV_EDITOR_H

#include "stage/format/record_editor.h"

extern const record_editor CSV_EDITOR;

#endif
