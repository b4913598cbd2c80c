/* Any bytes can be read as windows-1252, so it is drafted only if nothing speaks against it.
 * Without the key a batch is held, where a wrong key would load garbled text. */
#include "cli/init/format/init_encoding.h"

#include "cli/init/format/init_excerpt.h"

/* Western words have no more accented letters in a row. */
enum { LONGEST_ACCENTED_RUN = 3 };

/* Several NUL bytes in so many records show a binary file. A stray one only spoils its row. */
enum { EARLY_RECORDS = 3 };

/* Counts of records. */
typedef struct {
    size_t utf8; /* valid, and not only ASCII */
    size_t invalid;
    size_t foreign; /* of the invalid ones: not Western text */
    bool binary;
} byte_census;

static void count_record(byte_census *census, span raw)
{
    size_t run = 0;
    bool high = false;
    bool foreign = false;
    for (size_t i = 0; i < raw.length; i++) {
        const unsigned char c = (unsigned char)raw.data[i];
        high |= c >= 0x80;
        run = c >= 0x80 && c != 0xa0 ? run + 1 : 0;
        foreign |= run > LONGEST_ACCENTED_RUN || (run > 0 && strchr("\x81\x8d\x8f\x90\x9d", c));
    }
    if (!high)
        return;
    const bool valid = text_valid_length(raw.data, raw.length) == raw.length;
    census->utf8 += valid;
    census->invalid += !valid;
    census->foreign += !valid && foreign;
}

static bool count_sample(const model *m, const init_sample *sample, byte_census *census,
                         dv_error *err)
{
    init_pass p;
    (void)init_pass_open(&p, m, sample, err);
    size_t nuls = 0;
    for (size_t n = 0; init_pass_record(&p, err); n++) {
        count_record(census, p.record->raw);
        for (size_t i = 0; n < EARLY_RECORDS && i < p.record->raw.length; i++)
            nuls += p.record->raw.data[i] == '\0';
    }
    census->binary = nuls > 1;
    return init_pass_close(&p);
}

/* The reader knows packed files by their first bytes, when it looks for a header. */
static bool not_text(arena *a, const init_sample *sample, dv_error *err)
{
    const model *m = init_format_model(&(init_text){.arena = a}, err);
    init_pass p;
    if (!m)
        return false;
    (void)init_pass_open(&p, m, sample, err);
    if (!init_pass_close(&p) && !strstr(err->message, "UTF-8"))
        return false;
    error_set(err, DV_BAD_INPUT, "file \"%s\" is not a table in text: it has NUL bytes",
              sample->name);
    return error_hint(err,
                      "If it is UTF-16 without a byte order mark, draft from a copy made with "
                      "\"iconv -f utf-16le -t utf-8\", and then set \"encoding = utf-16le\".");
}

bool init_encoding(const init_sample *samples, size_t count, init_text *draft, init_text *reading,
                   dv_error *err)
{
    init_text lines = {.arena = draft->arena};
    init_write(&lines, "quote = none");
    excerpt_write_columns(&lines, 1);
    const model *m = init_format_model(&lines, err);
    if (!m)
        return false;
    byte_census census = {0};
    for (size_t i = 0; i < count; i++) {
        if (!count_sample(m, &samples[i], &census, err)) {
            if (!strstr(err->message, "is UTF-16"))
                return false;
            *err = (dv_error){0};
            init_write(draft, "encoding = utf-16");
            init_write(reading, "encoding = utf-16");
            return true;
        }
        if (census.binary)
            return not_text(draft->arena, &samples[i], err);
    }
    if (census.invalid <= census.utf8)
        return true;
    if (census.foreign > 0 || census.utf8 > 0) {
        init_note(draft,
                  "The samples are neither UTF-8 nor windows-1252. Set \"encoding\" to theirs, and "
                  "check the names of the columns.");
        init_write(reading, "encoding = latin1");
        return true;
    }
    init_note(draft,
              "The samples are not UTF-8. Check that windows-1252 is really their encoding.");
    init_write(draft, "encoding = windows-1252");
    init_write(reading, "encoding = windows-1252");
    return true;
}
