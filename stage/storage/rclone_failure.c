/* rclone's exit status says little, so the cause is taken from its last log entry. The message is
 * always our own text, and that entry becomes the detail. */
#include "stage/storage/rclone_failure.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

enum { EXIT_NO_FOLDER = 3, EXIT_NO_FILE = 4, SHORTEST_SECRET = 4 };

typedef enum { HINT_LOGIN, HINT_NEW_KEY, HINT_CHANGED_KEY, HINT_TEXT } hint_kind;

typedef struct {
    const char *signs; /* parted by |; any of them in the log entry, in any case */
    const char *message;
    rclone_failure failure;
    hint_kind hint;
    const char *hint_text;
} known_cause;

static const char TRY_AGAIN[] = "Check the address and the server. The next run tries again.";

/* The first that fits wins. */
static const known_cause CAUSES[] = {
    {"knownhosts: key mismatch", "the server's host key is not the known one",
     RCLONE_OTHER_HOST_KEY, HINT_CHANGED_KEY, NULL},
    {"knownhosts: key is unknown|known_hosts_file: open|no authorities for hostname",
     "the server's host key is unknown", RCLONE_STORE_FAILED, HINT_NEW_KEY, NULL},
    {"no common algorithm for host key", "the server has no host key of a type that rclone accepts",
     RCLONE_NO_SUCH_HOST_KEY, HINT_TEXT, "Set the remote's \"host_key_algorithms\"."},
    {"revealing password", "the password is not in the form that rclone needs", RCLONE_STORE_FAILED,
     HINT_TEXT, "Give rclone what \"rclone obscure -\" makes of the password."},
    {"unable to authenticate|InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|InvalidToken",
     "the server refused the credentials", RCLONE_STORE_FAILED, HINT_LOGIN, NULL},
    {"ssh-agent|ssh agent|private key|NoCredentialProviders|get credentials",
     "there are no usable credentials", RCLONE_STORE_FAILED, HINT_LOGIN, NULL},
    {"didn't find section in config", "rclone has no remote of that name", RCLONE_STORE_FAILED,
     HINT_TEXT, "\"rclone listremotes\" shows the remotes, and \"rclone config\" adds one."},
    {"decrypt configuration", "rclone's config is encrypted", RCLONE_STORE_FAILED, HINT_TEXT,
     "Set RCLONE_CONFIG_PASS."},
    {"no such host|dial tcp: lookup", "the server's name could not be resolved",
     RCLONE_STORE_FAILED, HINT_TEXT, TRY_AGAIN},
    {"connection refused|no route to host|network is unreachable",
     "could not connect to the server", RCLONE_STORE_FAILED, HINT_TEXT, TRY_AGAIN},
    {"i/o timeout|timeout awaiting|handshake timeout|deadline exceeded",
     "the server did not answer in time", RCLONE_STORE_FAILED, HINT_TEXT, TRY_AGAIN},
    {"connection lost|connection reset|broken pipe|unexpected EOF|: EOF", "the connection was lost",
     RCLONE_CALL_FAILED, HINT_TEXT, TRY_AGAIN},
    {"incorrect region|PermanentRedirect|AuthorizationHeaderMalformed",
     "the bucket is in another region", RCLONE_CALL_FAILED, HINT_TEXT,
     "Set AWS_REGION, or the remote's \"region\"."},
    {"permission denied|AccessDenied|Forbidden", "permission denied", RCLONE_PATH_DENIED, HINT_TEXT,
     "The account must be allowed to list the folder and to read its files."},
};

static bool shows(const char *entry, const char *signs)
{
    for (const char *sign = signs; *sign;) {
        const size_t length = strcspn(sign, "|");
        for (const char *at = entry; *at; at++)
            if (strncasecmp(at, sign, length) == 0)
                return true;
        sign += length + (sign[length] == '|');
    }
    return false;
}

/* An entry starts with its date and time, and may go on for several lines. */
static const char *last_entry(const char *log)
{
    static const char STAMP[] = "0000/00/00 00:00:00 ";
    const char *entry = log;
    for (const char *line = log; line; line = strchr(line + 1, '\n')) {
        const char *start = line + (*line == '\n');
        size_t i = 0;
        while (STAMP[i] &&
               (STAMP[i] == '0' ? isdigit((unsigned char)start[i]) : start[i] == STAMP[i]))
            i++;
        if (!STAMP[i])
            entry = start + i;
        if (!*line)
            break;
    }
    return entry;
}

/* The length of the longest secret from the environment that `text` starts with. */
static size_t secret_at(const char *text, names secrets)
{
    size_t longest = 0;
    for (size_t i = 0; i < secrets.count; i++) {
        const size_t length = strlen(secrets.items[i]);
        if (length > longest && strncmp(text, secrets.items[i], length) == 0)
            longest = length;
    }
    return longest;
}

static names secrets_in_environment(arena *a)
{
    names secrets = {0};
    for (char **variable = environ; *variable; variable++) {
        const size_t length = strcspn(*variable, "=");
        const char *name = arena_copy_bytes(a, *variable, length);
        const char *value = *variable + length + ((*variable)[length] == '=');
        if (shows(name, "RCLONE_|AWS_") && shows(name, "PASS|SECRET|TOKEN|KEY_PEM|ACCESS_KEY") &&
            strlen(value) >= SHORTEST_SECRET)
            names_add(a, &secrets, value);
    }
    return secrets;
}

/* One line, without secrets, and without the login and the query of any URL: a signature or a
 * token from rclone's config may stand there. */
static const char *scrub(arena *a, const char *entry)
{
    const names secrets = secrets_in_environment(a);
    buffer out = {0};
    bool in_url = false;
    for (const char *at = entry; *at;) {
        size_t hidden = secret_at(at, secrets);
        if (at - entry >= 3 && strncmp(at - 3, "://", 3) == 0) {
            in_url = true;
            const char *login_end = memrchr(at, '@', strcspn(at, "/ \"\n"));
            hidden = login_end ? (size_t)(login_end - at) : hidden;
        } else if (in_url && at[-1] == '?') {
            hidden = strcspn(at, " \"\n");
        }
        in_url = in_url && !strchr(" \"\n", *at);
        if (hidden > 0)
            buffer_add_text(&out, "***");
        else
            buffer_add(&out, iscntrl((unsigned char)*at) ? " " : at, 1);
        at += hidden > 0 ? hidden : 1;
    }
    return buffer_finish(&out, a);
}

/* As one word for the shell. A leading ~ keeps its meaning, as it does for rclone. */
static const char *shell_word(arena *a, const char *text)
{
    buffer word = {0};
    for (const char *c = text; *c; c++) {
        if ((unsigned char)*c < 0x80 && !isalnum((unsigned char)*c) && !strchr("/._-:~", *c))
            buffer_add_text(&word, "\\");
        buffer_add(&word, c, 1);
    }
    return buffer_finish(&word, a);
}

static void hint_host_key(arena *a, const rclone_store *store, bool changed, dv_error *err)
{
    const char *file = shell_word(a, store->known_hosts);
    const char *slash = strrchr(file, '/');
    const char *first =
        arena_printf(a, "mkdir -p %.*s", slash ? (int)(slash + 1 - file) : 1, slash ? file : ".");
    const char *entry = text_equal(store->port, "22")
                            ? store->host
                            : arena_printf(a, "[%s]:%s", store->host, store->port);
    if (changed)
        first = arena_printf(a, "ssh-keygen -f %s -R %s", file, shell_word(a, entry));
    const char *scan = arena_printf(a, "ssh-keyscan -p %s %s", shell_word(a, store->port),
                                    shell_word(a, store->host));
    error_hint(err,
               "%sCompare \"%s | ssh-keygen -lf -\" with the fingerprints from the server's owner. "
               "If they agree, run: %s && %s >>%s",
               changed ? "Someone may be posing as the server. Or it has new keys, or this rclone "
                         "is too old to ask for the type of key that is known. "
                       : "",
               scan, first, scan, file);
}

static const char *login_hint(address_kind kind)
{
    if (kind == ADDRESS_S3)
        return "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.";
    if (kind == ADDRESS_SFTP)
        return "Check the user in the address. Name a private key in RCLONE_SFTP_KEY_FILE, add one "
               "to ssh-agent, or set RCLONE_SFTP_PASS to what \"rclone obscure -\" makes of the "
               "password.";
    return "Check the remote's credentials with \"rclone config\".";
}

static rclone_failure explain_entry(arena *a, const rclone_store *store, const char *entry,
                                    dv_error *err)
{
    for (const known_cause *c = CAUSES; c < CAUSES + COUNT_OF(CAUSES); c++) {
        if (!shows(entry, c->signs))
            continue;
        error_set(err, DV_FAILED, "%s", c->message);
        if (c->hint == HINT_LOGIN)
            error_hint(err, "%s", login_hint(store->kind));
        else if (c->hint == HINT_TEXT)
            error_hint(err, "%s", c->hint_text);
        else if (store->known_hosts)
            hint_host_key(a, store, c->hint == HINT_CHANGED_KEY, err);
        return c->failure;
    }
    return RCLONE_CALL_FAILED;
}

rclone_failure rclone_failure_explain(const rclone_store *store, child_outcome outcome,
                                      dv_error *err)
{
    *err->detail = '\0';
    if (outcome.state == CHILD_NOT_FOUND) {
        error_set(err, DV_FAILED, "the program rclone is not in PATH");
        error_hint(err, "Install it, as with \"apt install rclone\".");
        return RCLONE_STORE_FAILED;
    }
    if (outcome.state == CHILD_SILENT) {
        error_context(err, "the server did not answer in time");
        error_hint(err, "The next run tries again. If it needs that long, raise \"timeout\".");
        return RCLONE_STORE_FAILED;
    }
    if (outcome.state != CHILD_EXITED)
        return RCLONE_CALL_FAILED;
    if (outcome.number == EXIT_NO_FOLDER || outcome.number == EXIT_NO_FILE) {
        error_set(err, DV_FAILED, "it does not exist");
        return RCLONE_PATH_MISSING;
    }
    arena *a = arena_new();
    const char *entry = last_entry(outcome.errors);
    const rclone_failure failure = explain_entry(a, store, entry, err);
    if (*entry)
        error_detail(err, "rclone says: %s", scrub(a, entry));
    arena_free(a);
    return failure;
}
