/* Chooses the format in which a file is read. */
#ifndef DV_STAGE_FORMAT_FORMATS_H
#define DV_STAGE_FORMAT_FORMATS_H

#include "stage/format/format.h"

const format_ops *formats_choose(const source *s, const char *file_name);

#endif
