/* The contents of a delivered file: inflated if its name or its first bytes say gzip, and otherwise
 * as they are. */
#ifndef DV_STAGE_IO_GUNZIP_H
#define DV_STAGE_IO_GUNZIP_H

#include "stage/io/byte_source.h"

typedef struct gunzip gunzip;

gunzip *gunzip_open(byte_source input, const char *name, dv_error *err);

/* Reading fails with DV_BAD_INPUT if the file is damaged or cut short. */
byte_source gunzip_bytes(gunzip *g);

void gunzip_close(gunzip *g);

#endif
