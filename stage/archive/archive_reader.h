/* Reads an archived file in whatever form it is stored.
 *
 * A difference needs its base, which may be a difference itself: the file's chain. All of its files
 * are opened at the start and read once, side by side. So a reader takes no lock, and is not
 * disturbed when another process replaces one of them. */
#ifndef DV_STAGE_ARCHIVE_ARCHIVE_READER_H
#define DV_STAGE_ARCHIVE_ARCHIVE_READER_H

#include "stage/io/zstd_stream.h"

typedef struct archive_reader archive_reader;

/* `entry` is an entry name in the source's `folder`. With a `path`, that file stands for it. */
archive_reader *archive_reader_open(const char *folder, const char *entry, const char *path,
                                    dv_error *err);

/* Damage may give wrong bytes before it gives an error, so the caller checks the SHA-256. */
byte_source archive_reader_bytes(archive_reader *r);

/* For bytes that had the wrong SHA-256: a DV_FAILED that names the damaged file of the chain. */
bool archive_reader_blame(archive_reader *r, dv_error *err);

/* Passes all the bytes to `sink`, unless that is NULL, and checks their SHA-256. */
bool archive_reader_copy(archive_reader *r, zstd_sink *sink, void *context, dv_error *err);

typedef struct {
    size_t files;
    uint64_t first_bytes; /* the size on disk of the whole file that it starts with */
    bool has_checksums;   /* every file is in the packed form, which shows damage by itself */
} archive_chain;

archive_chain archive_reader_chain(const archive_reader *r);
bool archive_reader_needs(const archive_reader *r, const char *entry);

/* Whether the checksums of all the chain's frames hold. Nothing can be read afterwards. */
bool archive_reader_is_intact(archive_reader *r);

void archive_reader_close(archive_reader *r);

#endif
