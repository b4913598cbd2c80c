/* Changes values in a JSON row. A cleared value becomes null, so its key stays a column. */
#ifndef DV_STAGE_JSON_JSON_EDITOR_H
#define DV_STAGE_JSON_JSON_EDITOR_H

#include "stage/format/record_editor.h"

extern const record_editor JSON_EDITOR;

#endif
