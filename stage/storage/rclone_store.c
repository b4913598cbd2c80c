#include "stage/storage/rclone_store.h"

#include <ctype.h>
#include <jansson.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEEPEST_WRAPPING = 8 };

/* NULL if it is empty. */
static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* What the user has set stays. `value` may be NULL. */
static void set_default(arena *a, names *environment, const char *name, const char *value)
{
    if (value && !variable(name))
        names_add(a, environment, arena_printf(a, "%s=%s", name, value));
}

static const char *text_of(arena *a, span text)
{
    return arena_copy_bytes(a, text.data, text.length);
}

static const char *in_ssh_folder(arena *a, const char *name)
{
    const char *home = variable("HOME");
    const struct passwd *account = home ? NULL : getpwuid(getuid());
    return arena_printf(a, "%s/.ssh/%s", home ? home : account ? account->pw_dir : "", name);
}

names rclone_store_common_environment(arena *a)
{
    /* Set for other jobs, these would hide files or errors, or mix a log into the data. */
    static const char *const LEFT_OUT[] = {
        "VERBOSE",      "QUIET",          "LOG_LEVEL",         "LOG_FILE", "SYSLOG",
        "USE_JSON_LOG", "DUMP",           "PROGRESS",          "STATS",    "INCLUDE",
        "INCLUDE_FROM", "EXCLUDE",        "EXCLUDE_FROM",      "FILTER",   "FILTER_FROM",
        "FILES_FROM",   "FILES_FROM_RAW", "MIN_AGE",           "MAX_AGE",  "MIN_SIZE",
        "MAX_SIZE",     "MAX_DEPTH",      "EXCLUDE_IF_PRESENT"};
    names environment = {0};
    for (size_t i = 0; i < COUNT_OF(LEFT_OUT); i++)
        names_add(a, &environment, arena_printf(a, "RCLONE_%s", LEFT_OUT[i]));
    names_add(a, &environment, "RCLONE_ASK_PASSWORD=false");
    names_add(a, &environment, "RCLONE_RETRIES=1");
    /* With rclone's defaults, a dead server would keep the other sources waiting for an hour. */
    set_default(a, &environment, "RCLONE_CONTIMEOUT", "20s");
    set_default(a, &environment, "RCLONE_TIMEOUT", "60s");
    set_default(a, &environment, "RCLONE_LOW_LEVEL_RETRIES", "3");
    /* Otherwise rclone tries commands on an SFTP server, and writes what it finds to its config. */
    set_default(a, &environment, "RCLONE_SFTP_SHELL_TYPE", "none");
    set_default(a, &environment, "RCLONE_SFTP_DISABLE_HASHCHECK", "true");
    return environment;
}

/* rclone checks a host key only if it is given a file. `own` is the remote's, or NULL. */
static void check_host_keys(arena *a, rclone_store *store, const char *own)
{
    store->known_hosts = variable("RCLONE_SFTP_KNOWN_HOSTS_FILE");
    if (!store->known_hosts)
        store->known_hosts = own ? own : in_ssh_folder(a, "known_hosts");
    if (!own)
        set_default(a, &store->environment, "RCLONE_SFTP_KNOWN_HOSTS_FILE", store->known_hosts);
}

static const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

static void describe_s3(arena *a, store_address where, rclone_store *store)
{
    const char *endpoint = either(variable("AWS_ENDPOINT_URL_S3"), variable("AWS_ENDPOINT_URL"));
    store->prefix = arena_printf(a, ":s3:%s/", text_of(a, where.name));
    store->is_bucket = true;
    names *environment = &store->environment;
    set_default(a, environment, "RCLONE_S3_ENV_AUTH", "true");
    set_default(a, environment, "RCLONE_S3_ENDPOINT", endpoint);
    set_default(a, environment, "RCLONE_S3_PROVIDER",
                endpoint || variable("RCLONE_S3_ENDPOINT") ? "Other" : "AWS");
    set_default(a, environment, "RCLONE_S3_REGION",
                either(variable("AWS_REGION"), variable("AWS_DEFAULT_REGION")));
}

/* rclone would try only the agent. NULL if it has another way to log in. */
static const char *default_key(arena *a)
{
    static const char *const OTHER_WAYS[] = {"SSH_AUTH_SOCK", "RCLONE_SFTP_PASS",
                                             "RCLONE_SFTP_KEY_PEM"};
    static const char *const KEYS[] = {"id_ed25519", "id_ecdsa", "id_rsa"};
    for (size_t i = 0; i < COUNT_OF(OTHER_WAYS); i++)
        if (variable(OTHER_WAYS[i]))
            return NULL;
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (access(in_ssh_folder(a, KEYS[i]), F_OK) == 0)
            return in_ssh_folder(a, KEYS[i]);
    return NULL;
}

static void describe_sftp(arena *a, store_address where, rclone_store *store)
{
    store->prefix = ":sftp:/";
    store->host = text_of(a, where.name);
    store->port =
        where.port.length > 0 ? text_of(a, where.port) : either(variable("RCLONE_SFTP_PORT"), "22");
    names *environment = &store->environment;
    names_add(
        a, environment,
        arena_printf(a, strchr(store->host, ':') ? "RCLONE_SFTP_HOST=[%s]" : "RCLONE_SFTP_HOST=%s",
                     store->host));
    names_add(a, environment, arena_printf(a, "RCLONE_SFTP_PORT=%s", store->port));
    if (where.user.length > 0)
        names_add(a, environment, arena_printf(a, "RCLONE_SFTP_USER=%s", text_of(a, where.user)));
    set_default(a, environment, "RCLONE_SFTP_KEY_FILE", default_key(a));
    check_host_keys(a, store, NULL);
}

/* From the environment, or else the config. NULL if it is not set. */
static const char *remote_option(arena *a, const json_t *config, const char *remote,
                                 const char *option)
{
    char *name = arena_printf(a, "RCLONE_CONFIG_%s_%s", remote, option);
    for (char *c = name; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    const char *value =
        either(variable(name),
               json_string_value(json_object_get(json_object_get(config, remote), option)));
    return value && *value ? arena_copy(a, value) : NULL;
}

static void describe_remote(arena *a, store_address where, span dump, rclone_store *store)
{
    static const char *const BUCKET_TYPES[] = {
        "s3", "azureblob", "b2", "gcs", "google cloud storage", "oracleobjectstorage", "swift"};
    json_t *config = json_loadb(dump.data, dump.length, 0, NULL);
    const char *remote = text_of(a, where.name);
    store->prefix = arena_printf(a, "%s:", remote);
    /* An alias, a crypt and their like wrap another remote. */
    for (size_t i = 0; i < DEEPEST_WRAPPING; i++) {
        const char *inner = remote_option(a, config, remote, "remote");
        if (!inner)
            break;
        remote = arena_copy_bytes(a, inner, strcspn(inner, ":,"));
    }
    const char *type = remote_option(a, config, remote, "type");
    for (size_t i = 0; i < COUNT_OF(BUCKET_TYPES); i++)
        store->is_bucket |= text_equal(type, BUCKET_TYPES[i]);
    store->host = either(remote_option(a, config, remote, "host"), "HOST");
    store->port = either(remote_option(a, config, remote, "port"), "22");
    check_host_keys(a, store, remote_option(a, config, remote, "known_hosts_file"));
    json_decref(config);
}

rclone_store rclone_store_of(arena *a, const char *path, span config)
{
    const store_address where = address_of(path);
    rclone_store store = {.kind = where.kind,
                          .root = arena_copy_bytes(a, path, where.root_length),
                          .environment = rclone_store_common_environment(a)};
    if (where.kind == ADDRESS_S3)
        describe_s3(a, where, &store);
    else if (where.kind == ADDRESS_SFTP)
        describe_sftp(a, where, &store);
    else
        describe_remote(a, where, config, &store);
    return store;
}

const char *rclone_store_spell(arena *a, const rclone_store *store, const char *path)
{
    const char *rest = path + strlen(store->root);
    if (store->kind == ADDRESS_SFTP && strncmp(rest, "~/", strlen("~/")) == 0)
        return arena_printf(a, ":sftp:%s", rest + strlen("~/"));
    return arena_printf(a, "%s%s", store->prefix, rest);
}
