/* Describes a file by an earlier one, its base, and restores it. Both directions are streams, so
 * their memory is the same for any size.
 *
 * A difference is a stream of new bytes and a stream of instructions. An instruction is three
 * numbers in unsigned LEB128: skip so many bytes of the base, copy so many, and take so many new
 * bytes.
 *
 *   base         1,Ann,10\n2,Bob,20\n3,Cy,30\n
 *   file         1,Ann,15\n3,Cy,30\n4,Di,40\n
 *   difference   (0, 7, 1) (10, 9, 8)   and   54,Di,40\n */
#ifndef DV_STAGE_ARCHIVE_DIFFERENCE_H
#define DV_STAGE_ARCHIVE_DIFFERENCE_H

#include "stage/io/zstd_stream.h"

/* Both directions ask a base for this much at a time. So a damaged base gives the reader all the
 * bytes that it gave the writer, and a file can be taken back out of a draft. */
enum { DIFFERENCE_PIECE_BYTES = 16 << 10 };

typedef struct difference_writer difference_writer;

/* Borrows the two streams, and does not end them. */
difference_writer *difference_writer_new(byte_source base, zstd_writer *instructions,
                                         zstd_writer *new_bytes);
bool difference_writer_write(difference_writer *w, span bytes, dv_error *err);
bool difference_writer_end(difference_writer *w, dv_error *err);

/* While this is false, the new bytes are the whole file so far. */
bool difference_writer_uses_base(const difference_writer *w);
void difference_writer_free(difference_writer *w);

typedef struct difference_reader difference_reader;

difference_reader *difference_reader_new(byte_source base, byte_source instructions,
                                         byte_source new_bytes);

/* Appends up to `most` bytes, and none only at the end. */
unpack_result difference_reader_read(difference_reader *r, buffer *out, size_t most, dv_error *err);
void difference_reader_free(difference_reader *r);

#endif
