/* Finds the line on which each key of a full extract first stands. A cut deletes the keys that
 * first stand behind it, and where keys repeat, those need not be the ones that end the file. */
#ifndef DV_STAGE_CDC_FIRST_KEYS_H
#define DV_STAGE_CDC_FIRST_KEYS_H

#include "stage/cdc/change_detect.h"

/* After change_detect_find, tells the request's `last_keys` of the keys that it has doubts about.
 * It does nothing for the others. Working files go to `folder`, in runs of `run_bytes`. */
bool first_keys_find(const change_detect_request *request, const char *folder, size_t run_bytes,
                     dv_error *err);

#endif
