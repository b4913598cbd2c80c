/* Lists the files in the inboxes that have one of the keys. dvload never changes those. */
#ifndef DV_VAULT_ERASE_ERASE_INBOX_H
#define DV_VAULT_ERASE_ERASE_INBOX_H

#include "vault/erase/erase_files.h"

/* After erase_files. No remote file is downloaded, and an inbox that cannot be listed only gives a
 * remark. */
bool erase_inbox_search(file_erasure *e, dv_error *err);

#endif
