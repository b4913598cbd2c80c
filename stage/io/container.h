/* The members of a zip or tar file, through libarchive. Their names are only ever text: nothing is
 * extracted to a path. Faults of the file are DV_BAD_INPUT, and name it. */
#ifndef DV_STAGE_IO_CONTAINER_H
#define DV_STAGE_IO_CONTAINER_H

#include "stage/io/temp_file.h"

typedef enum { CONTAINER_NONE, CONTAINER_ZIP, CONTAINER_TAR } container_kind;

enum { CONTAINER_MEMBER_LIMIT = 100000, CONTAINER_MAGIC_BYTES = 512 };

container_kind container_of_name(span name);
container_kind container_of_bytes(span start);

typedef struct container container;

/* Lists the members, and checks that the file is whole. `bytes` and `name` must last. */
container *container_open(const spool *bytes, container_kind kind, const char *name, dv_error *err);

/* The regular files, without those that macOS and Windows add by themselves. The names are UTF-8
 * in NFC, with slashes between folders. */
names container_members(const container *c);

/* Starts to read a member, and stops reading the one before. */
bool container_start(container *c, size_t member, dv_error *err);

/* Of that member. Its checksum is compared before the end is given. */
byte_source container_bytes(container *c);
uint64_t container_member_size(const container *c);

void container_close(container *c);

#endif
