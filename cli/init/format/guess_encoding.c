/* Any bytes can be read as windows-1252, so it is drafted only if nothing speaks against it.
 * Without the key a batch is held, where a wrong key would load garbled text. */
#include "cli/init/format/guess_encoding.h"

#include "cli/init/format/sample_lines.h"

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
} byte_counts;

static void count_record(byte_counts *counts, span raw)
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
    counts->utf8 += valid;
    counts->invalid += !valid;
    counts->foreign += !valid && foreign;
}

static bool count_sample(const model *m, const sample_file *sample, byte_counts *counts,
                         dv_error *err)
{
    sample_reader p;
    (void)sample_reader_open(&p, m, sample, err);
    size_t nuls = 0;
    for (size_t n = 0; sample_reader_record(&p, err); n++) {
        count_record(counts, p.record->raw);
        for (size_t i = 0; n < EARLY_RECORDS && i < p.record->raw.length; i++)
            nuls += p.record->raw.data[i] == '\0';
    }
    counts->binary = nuls > 1;
    return sample_reader_close(&p);
}

/* The reader knows packed files by their first bytes, when it looks for a header. */
static bool not_text(const draft_text *reading, const sample_file *sample, dv_error *err)
{
    const model *m = draft_format_model(reading, err);
    sample_reader p;
    if (!m)
        return false;
    (void)sample_reader_open(&p, m, sample, err);
    if (!sample_reader_close(&p) && !strstr(err->message, "UTF-8"))
        return false;
    error_set(err, DV_BAD_INPUT, "file \"%s\" is not a table in text: it has NUL bytes",
              sample->name);
    return error_hint(err,
                      "If it is UTF-16 without a byte order mark, draft from a copy made with "
                      "\"iconv -f utf-16le -t utf-8\", and then set \"encoding = utf-16le\".");
}

bool guess_encoding(const sample_file *samples, size_t count, draft_text *draft,
                    draft_text *reading, dv_error *err)
{
    draft_text lines = {.arena = draft->arena};
    draft_append(&lines, reading);
    draft_write(&lines, "quote = none");
    sample_lines_write_columns(&lines, 1);
    const model *m = draft_format_model(&lines, err);
    if (!m)
        return false;
    byte_counts counts = {0};
    for (size_t i = 0; i < count; i++) {
        if (!count_sample(m, &samples[i], &counts, err)) {
            if (!strstr(err->message, "is UTF-16"))
                return false;
            *err = (dv_error){0};
            draft_write(draft, "encoding = utf-16");
            draft_write(reading, "encoding = utf-16");
            return true;
        }
        if (counts.binary)
            return not_text(reading, &samples[i], err);
    }
    if (counts.invalid <= counts.utf8)
        return true;
    if (counts.foreign > 0 || counts.utf8 > 0) {
        draft_note(
            draft,
            "The samples are neither UTF-8 nor windows-1252. Set \"encoding\" to theirs, and "
            "check the names of the columns.");
        draft_write(reading, "encoding = latin1");
        return true;
    }
    draft_note(draft,
               "The samples are not UTF-8. Check that windows-1252 is really their encoding.");
    draft_write(draft, "encoding = windows-1252");
    draft_write(reading, "encoding = windows-1252");
    return true;
}
