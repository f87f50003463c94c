// Parses JSON text. A function that fails returns NULL or false, and leaves the reader at the fault.

#include <string.h>

#include "internal.h"

struct reader {
    const char *at;
    int depth;
};

// JSON's escapes are UTF-16, in which a high and a low surrogate together stand for a code point past U+FFFF.
enum {
    FIRST_HIGH_SURROGATE = 0xD800,
    FIRST_LOW_SURROGATE = 0xDC00,
    LAST_LOW_SURROGATE = 0xDFFF,
    BITS_PER_SURROGATE = 10,
    FIRST_PAIRED_CODE_POINT = 0x10000,
    REPLACEMENT_CHARACTER = 0xFFFD,
};

// Moves past the next character if it is `expected`, and says whether it was.
static bool consume(struct reader *reader, char expected) {
    if (*reader->at != expected) return false;
    reader->at++;
    return true;
}

static bool consume_word(struct reader *reader, const char *word) {
    size_t size = strlen(word);
    if (strncmp(reader->at, word, size) != 0) return false;
    reader->at += size;
    return true;
}

static bool consume_digits(struct reader *reader) {
    const char *start = reader->at;
    while (tc_is_digit(*reader->at)) reader->at++;
    return reader->at > start;
}

static bool is_space(char character) {
    return character == ' ' || character == '\n' || character == '\r' || character == '\t';
}

static void skip_space(struct reader *reader) {
    while (is_space(*reader->at)) reader->at++;
}

static bool consume_token(struct reader *reader, char token) {
    skip_space(reader);
    return consume(reader, token);
}

static tc_value *read_number(struct reader *reader) {
    const char *start = reader->at;
    consume(reader, '-');
    // A number that starts with 0 has no more digits before its point.
    bool has_whole_part = consume(reader, '0') || consume_digits(reader);
    if (!has_whole_part) return NULL;
    if (consume(reader, '.')) {
        if (!consume_digits(reader)) return NULL;
    }
    if (consume(reader, 'e') || consume(reader, 'E')) {
        if (*reader->at == '+' || *reader->at == '-') reader->at++;
        if (!consume_digits(reader)) return NULL;
    }
    return tc_scalar(TC_KIND_NUMBER, tc_copy(start, (size_t)(reader->at - start)));
}

// The value of a hexadecimal digit, or -1 for any other character.
static int hex_value(char character) {
    if (tc_is_digit(character)) return character - '0';
    if (character >= 'a' && character <= 'f') return character - 'a' + 10;
    if (character >= 'A' && character <= 'F') return character - 'A' + 10;
    return -1;
}

// Reads the four hexadecimal digits of a UTF-16 code unit.
static bool read_code_unit(struct reader *reader, uint32_t *unit) {
    *unit = 0;
    for (int i = 0; i < 4; i++) {
        int digit = hex_value(*reader->at);
        if (digit < 0) return false;
        *unit = *unit * 16 + (uint32_t)digit;
        reader->at++;
    }
    return true;
}

static bool is_high_surrogate(uint32_t unit) {
    return unit >= FIRST_HIGH_SURROGATE && unit < FIRST_LOW_SURROGATE;
}

static bool is_low_surrogate(uint32_t unit) {
    return unit >= FIRST_LOW_SURROGATE && unit <= LAST_LOW_SURROGATE;
}

// Reads the escape of a low surrogate. If anything else comes next, the reader stays where it was.
static bool read_low_surrogate(struct reader *reader, uint32_t *low) {
    struct reader ahead = *reader;
    if (!consume_word(&ahead, "\\u")) return false;
    if (!read_code_unit(&ahead, low)) return false;
    if (!is_low_surrogate(*low)) return false;
    *reader = ahead;
    return true;
}

// Reads what follows `\u`. UTF-8 cannot hold half of a surrogate pair, so that becomes U+FFFD.
static bool read_unicode_escape(struct reader *reader, uint32_t *code) {
    uint32_t unit;
    if (!read_code_unit(reader, &unit)) return false;
    uint32_t low;
    if (is_high_surrogate(unit) && read_low_surrogate(reader, &low)) {
        uint32_t high_bits = (unit - FIRST_HIGH_SURROGATE) << BITS_PER_SURROGATE;
        uint32_t low_bits = low - FIRST_LOW_SURROGATE;
        *code = FIRST_PAIRED_CODE_POINT + high_bits + low_bits;
    } else if (is_high_surrogate(unit) || is_low_surrogate(unit)) {
        *code = REPLACEMENT_CHARACTER;
    } else {
        *code = unit;
    }
    return true;
}

// Reads what follows a backslash.
static bool read_escape(struct reader *reader, uint32_t *code) {
    // Each escape letter stands for the character at the same index.
    static const char letters[] = "\"\\/bfnrt";
    static const char characters[] = "\"\\/\b\f\n\r\t";
    for (size_t i = 0; letters[i] != '\0'; i++) {
        if (consume(reader, letters[i])) {
            *code = (uint32_t)characters[i];
            return true;
        }
    }
    if (!consume(reader, 'u')) return false;
    return read_unicode_escape(reader, code);
}

// The count of bytes before the quote that ends a string, or before the end of the text if there is no such quote.
static size_t escaped_size(const char *start) {
    const char *end = start;
    while (*end != '\0' && *end != '"') {
        bool is_escape = end[0] == '\\' && end[1] != '\0';
        end += is_escape ? 2 : 1;
    }
    return (size_t)(end - start);
}

// Reads what follows an opening quote.
static const char *read_string(struct reader *reader) {
    // No escape is shorter than what it stands for, so the text's own size is room enough.
    char *string = tc_arena_alloc(escaped_size(reader->at) + 1);
    char *out = string;
    while (!consume(reader, '"')) {
        if (consume(reader, '\\')) {
            uint32_t code;
            if (!read_escape(reader, &code)) return NULL;
            out = tc_utf8_encode(out, code);
        } else {
            // A control character is not allowed, and the zero at the end of the text is one.
            if ((unsigned char)*reader->at < ' ') return NULL;
            *out = *reader->at;
            out++;
            reader->at++;
        }
    }
    *out = '\0';
    return string;
}

// Reads a member's key and the colon after it.
static const char *read_key(struct reader *reader) {
    if (!consume_token(reader, '"')) return NULL;
    const char *key = read_string(reader);
    if (!key) return NULL;
    if (!consume_token(reader, ':')) return NULL;
    return key;
}

static tc_value *read_value(struct reader *reader);

// Reads what follows an opening bracket or brace.
static tc_value *read_members(struct reader *reader, tc_value *container, char close) {
    reader->depth++;
    if (reader->depth > TC_MAX_DEPTH) return NULL;
    while (!consume_token(reader, close)) {
        bool is_first = container->length == 0;
        if (!is_first && !consume(reader, ',')) return NULL;
        const char *key = NULL;
        if (container->kind == TC_KIND_OBJECT) {
            key = read_key(reader);
            if (!key) return NULL;
        }
        tc_value *member = read_value(reader);
        if (!member) return NULL;
        tc_append(container, key, member);
    }
    reader->depth--;
    return container;
}

static tc_value *read_value(struct reader *reader) {
    skip_space(reader);
    if (consume(reader, '{')) return read_members(reader, tc_object(), '}');
    if (consume(reader, '[')) return read_members(reader, tc_array(), ']');
    if (consume(reader, '"')) {
        const char *string = read_string(reader);
        return string ? tc_scalar(TC_KIND_STRING, string) : NULL;
    }
    if (consume_word(reader, "true")) return tc_bool(true);
    if (consume_word(reader, "false")) return tc_bool(false);
    if (consume_word(reader, "null")) return tc_null();
    return read_number(reader);
}

tc_value *tc_parse(const char *json) {
    if (!json) return tc_error("there is no JSON to read");
    struct reader reader = {.at = json, .depth = 0};
    tc_value *value = read_value(&reader);
    if (value) {
        skip_space(&reader);
        if (*reader.at == '\0') return value;
    }

    const char *problem = reader.depth > TC_MAX_DEPTH ? "nests too deeply" : "is not valid";
    return tc_error(tc_concat("the JSON ", problem, " at byte ", tc_integer(reader.at - json)->text));
}
