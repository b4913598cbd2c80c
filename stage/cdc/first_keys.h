/* Finds the line on which each key of a full extract first appears. Truncating a file deletes the
 * keys that first appear in the lost end. Where keys repeat, those may not be the file's last. */
#ifndef DV_STAGE_CDC_FIRST_KEYS_H
#define DV_STAGE_CDC_FIRST_KEYS_H

#include "stage/cdc/change_detect.h"

/* After change_detect_find, tells the request's `last_keys` of the keys that it has doubts about.
 * It does nothing for the others. Working files go to `folder`, in runs of `run_bytes`. */
bool first_keys_find(const change_detect_request *request, const char *folder, size_t run_bytes,
                     dv_error *err);

#endif
