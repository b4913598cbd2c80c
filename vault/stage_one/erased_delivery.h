/* Takes erased keys out of a delivery before anything else reads it.
 *
 * A file that has one is rewritten into a working file, which is then staged and archived in its
 * place. Its batch keeps the name, size and checksum of the delivery, so the same file is still
 * known if it comes again.
 *
 * The same goes for an archived file of a source that the config has tied to the key only since. */
#ifndef DV_VAULT_STAGE_ONE_ERASED_DELIVERY_H
#define DV_VAULT_STAGE_ONE_ERASED_DELIVERY_H

#include "common/ledger/erasures.h"
#include "stage/stage_types.h"

typedef struct {
    batch_file *delivered; /* by part; a name is NULL unless the file was rewritten */
    const char **working_paths;
    size_t count;
    bool replaces_archived;
    dv_error fault; /* DV_BAD_INPUT for a rewritten file that holds its batch; else DV_OK */
} erased_delivery;

/* Points the request's files at their rewritten texts. Any thread may call it. Whatever the result,
 * call the other two afterwards. */
bool erased_delivery_filter(arena *a, const erasures *all, const stage_request *request,
                            erased_delivery *out, dv_error *err);

/* For a batch that its fault holds without staging: archives the files as they now are. */
bool erased_delivery_archive(arena *a, const stage_request *request, dv_error *err);

/* Once they have been read: gives the files what the ledger records of the delivery. A rewritten
 * file is read from the archive from then on, or in a preview from its working file. After a
 * failure it is the delivered file again. */
void erased_delivery_restore(const erased_delivery *d, const stage_request *request,
                             bool is_archived);

/* Removes the working files. Any of `files` that has one as its path is the delivered file again.
 */
void erased_delivery_free(const erased_delivery *d, batch_file *files);

#endif
