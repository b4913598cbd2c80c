#include "common/base/address.h"

#include <ctype.h>

static span between(const char *start, const char *end)
{
    return (span){start, (size_t)(end - start)};
}

/* Bytes of other scripts pass too. */
static bool is_name(span text, const char *signs)
{
    for (size_t i = 0; i < text.length; i++) {
        const unsigned char c = (unsigned char)text.data[i];
        if (c < 0x80 && !isalnum(c) && !strchr(signs, c))
            return false;
    }
    return text.length > 0;
}

static bool read_s3(const char *text, store_address *out, dv_error *err)
{
    const char *slash = strchrnul(text, '/');
    *out = (store_address){.kind = ADDRESS_S3, .name = between(text, slash)};
    out->root_length = out->name.length + 1;
    if (*slash && is_name(out->name, "._-"))
        return true;
    error_set(err, DV_USAGE, "an S3 address must have the form s3://BUCKET/PATH");
    return error_hint(err,
                      "The bucket's name takes no placeholder, and keys belong in "
                      "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.");
}

static bool read_sftp(const char *text, store_address *out, dv_error *err)
{
    const char *slash = strchrnul(text, '/');
    const char *at = memrchr(text, '@', (size_t)(slash - text));
    const char *host = at ? at + 1 : text;
    const char *bracket = *host == '[' ? memchr(host, ']', (size_t)(slash - host)) : NULL;
    const char *after_host = bracket ? bracket + 1 : host + strcspn(host, ":/");
    *out = (store_address){.kind = ADDRESS_SFTP,
                           .name = bracket ? between(host + 1, bracket) : between(host, after_host),
                           .user = between(text, at ? at : text),
                           .port = between(after_host + (*after_host == ':'), slash),
                           .root_length = (size_t)(slash - text) + 1};
    /* In USER:12/34@HOST, the start of the password would pass for a port. */
    if (memchr(text, ':', out->user.length) || (!at && *after_host == ':' && strchr(slash, '@'))) {
        error_set(err, DV_USAGE, "an SFTP address cannot hold a password");
        return error_hint(err,
                          "Write sftp://USER@HOST/PATH, and set RCLONE_SFTP_PASS to what "
                          "\"rclone obscure -\" makes of the password.");
    }
    const bool has_port = *after_host == ':' && out->port.length > 0 &&
                          strspn(out->port.data, "0123456789") == out->port.length;
    if (*slash && is_name(out->name, bracket ? ":." : "._-") && (after_host == slash || has_port))
        return true;
    error_set(err, DV_USAGE, "an SFTP address must have the form sftp://[USER@]HOST[:PORT]/PATH");
    return error_hint(err, "A path that starts with /~/ is in the folder where the user logs in.");
}

static bool read_rclone(const char *text, store_address *out, dv_error *err)
{
    const char *colon = strchrnul(text, ':');
    *out = (store_address){.kind = ADDRESS_RCLONE, .name = between(text, colon)};
    out->root_length = out->name.length + 1;
    if (*colon && is_name(out->name, "._-+@ "))
        return true;
    error_set(err, DV_USAGE, "an rclone address must have the form rclone:REMOTE:PATH");
    return error_hint(err,
                      "REMOTE is a name from \"rclone listremotes\". Its options belong in "
                      "rclone's config, since a command line would show them to other users.");
}

static bool read_address(const char *path, store_address *out, dv_error *err)
{
    static const struct {
        const char *prefix;
        bool (*read)(const char *text, store_address *out, dv_error *err);
    } FORMS[] = {{"s3://", read_s3}, {"sftp://", read_sftp}, {"rclone:", read_rclone}};
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        const size_t length = strlen(FORMS[i].prefix);
        if (strncmp(path, FORMS[i].prefix, length) != 0)
            continue;
        const bool ok = FORMS[i].read(path + length, out, err);
        out->root_length += length;
        return ok;
    }
    *out = (store_address){.kind = ADDRESS_LOCAL};
    const span scheme = {path, strcspn(path, ":")};
    if (!is_name(scheme, "+") || strncmp(path + scheme.length, "://", strlen("://")) != 0)
        return true;
    error_set(err, DV_USAGE, "cannot read files from an address that starts with \"%.*s://\"",
              (int)scheme.length, scheme.data);
    return error_hint(err,
                      "Write s3:// or sftp://. For another store, make a remote with "
                      "\"rclone config\", and write rclone:REMOTE:PATH.");
}

store_address address_of(const char *path)
{
    store_address found = {.kind = ADDRESS_LOCAL};
    if (strchr(path, ':') && !read_address(path, &found, &(dv_error){0}))
        return (store_address){.kind = ADDRESS_LOCAL};
    return found;
}

bool address_is_remote(const char *path)
{
    return address_of(path).kind != ADDRESS_LOCAL;
}

const char *address_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path + address_of(path).root_length;
}

bool address_check(const char *path, dv_error *err)
{
    store_address unused;
    return read_address(path, &unused, err);
}
