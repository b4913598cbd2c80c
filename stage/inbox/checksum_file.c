#include "stage/inbox/checksum_file.h"

#include <ctype.h>

#include "common/base/address.h"
#include "stage/io/decoder.h"
#include "stage/storage/storage.h"

enum { FILE_LIMIT = 16 << 20 };

static const char *read_digest(arena *a, const char *text)
{
    const size_t length = strspn(text, "0123456789abcdefABCDEF");
    if ((length != 32 && length != 40 && length != 64) ||
        (text[length] && !isblank((unsigned char)text[length])))
        return NULL;
    char *digest = arena_copy_bytes(a, text, length);
    for (char *c = digest; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return digest;
}

/* "digest  name", "digest *name", "digest", "SHA256 (name) = digest" or "SHA256(name)= digest". */
static checksum_line parse_line(arena *a, char *line)
{
    for (char *end = line + strlen(line); end > line && isblank((unsigned char)end[-1]);)
        *--end = '\0';
    line += strspn(line, " \t\\");
    const char *digest = read_digest(a, line);
    if (digest) {
        const char *name = line + strlen(digest);
        name += strspn(name, " \t");
        return (checksum_line){digest, name + (*name == '*')};
    }
    const char *open = strchr(line, '(');
    char *close = strrchr(line, ')');
    if (!open || !close || close < open)
        return (checksum_line){0};
    *close++ = '\0';
    return (checksum_line){read_digest(a, close + strspn(close, " =")), open + 1};
}

checksum_file checksum_file_parse(arena *a, span text)
{
    checksum_file list = {0};
    char *rest = arena_copy_bytes(a, text.data, text.length);
    rest += strncmp(rest, UTF8_BOM, strlen(UTF8_BOM)) == 0 ? strlen(UTF8_BOM) : 0;
    while (rest) {
        const checksum_line line = parse_line(a, strsep(&rest, "\r\n"));
        if (line.digest)
            *ARENA_PUSH(a, list.lines, list.count) = line;
    }
    if (list.count == 0)
        list.fault = "holds no SHA-256, SHA-1 or MD5 digest as ASCII text";
    return list;
}

/* Stops once it has more than FILE_LIMIT. */
static bool read_text(const char *path, buffer *text, dv_error *err)
{
    stored_file *file = NULL;
    if (storage_open(path, &file, err) != STORAGE_OK)
        return false;
    const bool ok = byte_source_fill(storage_bytes(file), text, FILE_LIMIT + 1, err);
    storage_close(file);
    return ok;
}

bool checksum_file_read(arena *a, const char *path, checksum_file *out, dv_error *err)
{
    buffer text = {0};
    dv_error cause = {0};
    checksum_file list = {0};
    if (!read_text(path, &text, &cause))
        list.fault = arena_printf(a, "could not be read: %s", cause.message);
    else if (text.length > FILE_LIMIT)
        list.fault = "is larger than 16 MiB";
    else
        list = checksum_file_parse(a, (span){text.data, text.length});
    buffer_free(&text);
    *out = list;
    if (cause.code == DV_OK || cause.code == DV_NOT_READY || !address_is_remote(path))
        return true;
    *err = cause;
    return error_context(err, "could not read file \"%s\"", path);
}

static bool ends_in_name(const char *path, const char *name, size_t length)
{
    const size_t total = strlen(path);
    return total >= length && memcmp(path + total - length, name, length) == 0 &&
           (total == length || strchr("/\\", path[total - length - 1]));
}

const char *checksum_file_find(const checksum_file *list, const char *name, bool for_one)
{
    const char *const spellings[] = {name, address_base_name(name)};
    for (size_t s = 0; s < COUNT_OF(spellings); s++) {
        const size_t length = strlen(spellings[s]);
        /* From the end, since a file that is sent again is listed again. */
        for (size_t i = list->count; i-- > 0;)
            if (ends_in_name(list->lines[i].name, spellings[s], length))
                return list->lines[i].digest;
    }
    return for_one && list->count == 1 ? list->lines[0].digest : NULL;
}
