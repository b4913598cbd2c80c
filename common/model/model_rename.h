/* `renamed_from`, and the model as it was called before. */
#ifndef DV_COMMON_MODEL_MODEL_RENAME_H
#define DV_COMMON_MODEL_MODEL_RENAME_H

#include "common/model/model.h"

/* A target goes by its table's name. */
typedef struct {
    bool is_source;
    const char *from;
    const char *to;
} renaming;

typedef struct {
    renaming *items;
    size_t count;
} renamings;

/* Those that the config states. */
renamings model_rename_stated(arena *a, const model *m);

/* What the config writes for a target with this table. */
const char *model_rename_section_name(const char *table);

/* Gives the sources and targets their old names, with all that is named after them. Nothing changes
 * its place, so the result can be compared with a model_copy from before, item by item. */
void model_rename_back(const model *m, renamings list);

/* A query on the stage that reads the source `to` where it read `from`. */
const char *model_rename_in_query(arena *a, const model *m, const char *query, const char *from,
                                  const char *to);

#endif
