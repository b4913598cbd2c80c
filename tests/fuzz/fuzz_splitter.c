/* The first byte picks the dialect and the second the step. On the rest, the AVX2 scan, the
 * portable one and the state machine must each agree with libcsv. */
#include <stdlib.h>

#include "tests/support/split_oracle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2 || size > COLUMN_LIMIT)
        return 0;
    const dialect d = dialect_numbered(data[0]);
    if (!splitter_agrees((span){(const char *)data + 2, size - 2}, &d, (size_t)data[1] + 1))
        abort();
    return 0;
}
