/* Any bytes, unpacked as far as their marks say, must give text or be refused as bad input. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/read_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int fd = memfd_create("sample", 0);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size)
        abort();
    arena *a = arena_new();
    const model m = {0};
    const source s = {
        .name = "s",
        .format = {.kind = FILE_CSV, .has_header = true, .member = size % 2 ? "a*" : NULL}};
    batch_file file = {.name = "sample", .path = arena_printf(a, "/proc/self/fd/%d", fd)};
    dv_error err = {0};
    if (!read_file(a, &(reader_options){.model = &m, .source = &s, .file = &file}, true, &err) &&
        err.code != DV_BAD_INPUT)
        abort();
    arena_free(a);
    close(fd);
    return 0;
}
