#include "stage/format/formats.h"

#include "stage/csv/csv_format.h"

/* The first row that claims a file reads it, by the source's settings or the file's name. The last
 * row takes whatever is left. */
static const struct {
    bool (*claims)(const source *s, const char *file_name);
    const format_ops *format;
} FORMATS[] = {
    {NULL, &CSV_FORMAT},
};

const format_ops *formats_choose(const source *s, const char *file_name)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(FORMATS) && !FORMATS[i].claims(s, file_name))
        i++;
    return FORMATS[i].format;
}
