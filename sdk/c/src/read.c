// From JSON text to values. A function that fails returns NULL or false, and leaves the reader at the fault.

#include <string.h>

#include "internal.h"

struct reader {
    const char *at;
    int depth;
};

static bool take(struct reader *reader, char expected) {
    bool is_next = *reader->at == expected;
    reader->at += is_next;
    return is_next;
}

static bool take_word(struct reader *reader, const char *word) {
    size_t size = strlen(word);
    if (strncmp(reader->at, word, size) != 0) return false;
    reader->at += size;
    return true;
}

static bool take_digits(struct reader *reader) {
    const char *start = reader->at;
    while (*reader->at >= '0' && *reader->at <= '9') reader->at++;
    return reader->at > start;
}

static void skip_space(struct reader *reader) {
    while (take(reader, ' ') || take(reader, '\n') || take(reader, '\r') || take(reader, '\t')) continue;
}

static bool take_token(struct reader *reader, char token) {
    skip_space(reader);
    return take(reader, token);
}

static tc_value *read_number(struct reader *reader) {
    const char *start = reader->at;
    take(reader, '-');
    if (!take(reader, '0') && !take_digits(reader)) return NULL;
    if (take(reader, '.') && !take_digits(reader)) return NULL;
    if (take(reader, 'e') || take(reader, 'E')) {
        if (!take(reader, '+')) take(reader, '-');
        if (!take_digits(reader)) return NULL;
    }
    return tc_scalar(TC_KIND_NUMBER, tc_copy(start, (size_t)(reader->at - start)));
}

static bool read_hex(struct reader *reader, uint32_t *unit) {
    *unit = 0;
    for (int i = 0; i < 4; i++, reader->at++) {
        int digit = *reader->at, letter = digit | 0x20;
        bool is_digit = digit >= '0' && digit <= '9';
        if (!is_digit && (letter < 'a' || letter > 'f')) return false;
        *unit = *unit * 16 + (uint32_t)(is_digit ? digit - '0' : letter - 'a' + 10);
    }
    return true;
}

// Reads what follows a backslash. UTF-8 cannot hold half of a surrogate pair, so that becomes U+FFFD.
static bool read_escape(struct reader *reader, uint32_t *code) {
    static const char names[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    for (size_t i = 0; names[i]; i++) {
        *code = (uint32_t)meanings[i];
        if (take(reader, names[i])) return true;
    }
    if (!take(reader, 'u') || !read_hex(reader, code)) return false;
    if (*code < 0xD800 || *code > 0xDFFF) return true;

    struct reader ahead = *reader;
    uint32_t low;
    if (*code < 0xDC00 && take_word(&ahead, "\\u") && read_hex(&ahead, &low) && low >= 0xDC00 && low <= 0xDFFF) {
        *code = 0x10000 + ((*code - 0xD800) << 10) + (low - 0xDC00);
        *reader = ahead;
    } else {
        *code = 0xFFFD;
    }
    return true;
}

// Reads what follows an opening quote.
static const char *read_string(struct reader *reader) {
    // No escape is shorter than what it stands for, so the text's own size is room enough.
    const char *end = reader->at;
    while (*end && *end != '"') end += end[0] == '\\' && end[1] ? 2 : 1;
    char *string = tc_arena_take((size_t)(end - reader->at) + 1), *out = string;

    while (!take(reader, '"')) {
        if (take(reader, '\\')) {
            uint32_t code;
            if (!read_escape(reader, &code)) return NULL;
            out = tc_utf8_encode(out, code);
        } else {
            if ((unsigned char)*reader->at < ' ') return NULL;
            *out++ = *reader->at++;
        }
    }
    *out = '\0';
    return string;
}

static tc_value *read_value(struct reader *reader);

// Reads what follows an opening bracket or brace.
static tc_value *read_members(struct reader *reader, tc_value *container, char close) {
    if (++reader->depth > TC_MAX_DEPTH) return NULL;
    while (!take_token(reader, close)) {
        if (container->length && !take(reader, ',')) return NULL;
        const char *key = NULL;
        if (container->kind == TC_KIND_OBJECT) {
            if (!take_token(reader, '"') || !(key = read_string(reader)) || !take_token(reader, ':')) return NULL;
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
    if (take(reader, '{')) return read_members(reader, tc_object(), '}');
    if (take(reader, '[')) return read_members(reader, tc_array(), ']');
    if (take(reader, '"')) {
        const char *string = read_string(reader);
        return string ? tc_scalar(TC_KIND_STRING, string) : NULL;
    }
    if (take_word(reader, "true")) return tc_bool(true);
    if (take_word(reader, "false")) return tc_bool(false);
    if (take_word(reader, "null")) return tc_null();
    return read_number(reader);
}

tc_value *tc_parse(const char *json) {
    if (!json) return tc_error("there is no JSON to read");
    struct reader reader = {json, 0};
    tc_value *value = read_value(&reader);
    if (value) skip_space(&reader);
    if (value && !*reader.at) return value;

    const char *problem = reader.depth > TC_MAX_DEPTH ? "nests too deeply" : "is not valid";
    return tc_error(tc_concat("the JSON ", problem, " at byte ", tc_integer(reader.at - json)->text));
}
