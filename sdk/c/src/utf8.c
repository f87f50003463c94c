// UTF-8, with U+0000 as two bytes so that C strings can hold it.

#include <string.h>

#include "internal.h"

// Every byte of a character but its first is a continuation byte: 10xxxxxx, with six bits of the code point.
enum {
    CONTINUATION_TAG = 0x80,
    CONTINUATION_TAG_MASK = 0xC0,
    CONTINUATION_VALUE_MASK = 0x3F,
    CONTINUATION_BITS = 6,
};

static bool is_continuation(unsigned char byte) {
    return (byte & CONTINUATION_TAG_MASK) == CONTINUATION_TAG;
}

// The size of a character that starts with `first`, or 0 if none does.
static size_t size_from_first_byte(unsigned char first) {
    if (first < 0x80) return 1;
    if (first < 0xC2) return 0; // A continuation byte, or the start of an overlong form.
    if (first < 0xE0) return 2;
    if (first < 0xF0) return 3;
    if (first < 0xF5) return 4;
    return 0;
}

// Whether a character's first two bytes start a form that UTF-8 forbids.
static bool is_forbidden_start(unsigned char first, unsigned char second) {
    switch (first) {
    case 0xE0: return second < 0xA0; // An overlong form.
    case 0xED: return second > 0x9F; // A surrogate.
    case 0xF0: return second < 0x90; // An overlong form.
    case 0xF4: return second > 0x8F; // A code point past U+10FFFF.
    default: return false;
    }
}

size_t tc_utf8_size(const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    size_t size = size_from_first_byte(bytes[0]);
    if (size <= 1) return size;
    if (is_forbidden_start(bytes[0], bytes[1])) return 0;
    for (size_t i = 1; i < size; i++) {
        if (!is_continuation(bytes[i])) return 0;
    }
    return size;
}

// How many continuation bytes a code point takes.
static int continuation_count(uint32_t code) {
    if (code >= 0x10000) return 3;
    if (code >= 0x800) return 2;
    if (code >= 0x80 || code == 0) return 1;
    return 0;
}

char *tc_utf8_encode(char *out, uint32_t code) {
    // The high bits of the first byte, for each count of continuation bytes.
    static const unsigned char first_byte_tags[] = {0x00, 0xC0, 0xE0, 0xF0};
    int count = continuation_count(code);
    for (int i = count; i > 0; i--) {
        out[i] = (char)(CONTINUATION_TAG | (code & CONTINUATION_VALUE_MASK));
        code >>= CONTINUATION_BITS;
    }
    out[0] = (char)(first_byte_tags[count] | code);
    return out + 1 + count;
}

// Where `text` ends, or first has a byte that is not UTF-8.
static const char *skip_valid(const char *text) {
    while (*text != '\0') {
        size_t size = tc_utf8_size(text);
        if (size == 0) break;
        text += size;
    }
    return text;
}

tc_buffer tc_utf8_strict(const char *text) {
    tc_buffer strict = {0};
    const char *at = text ? text : "";
    while (true) {
        const char *valid_end = skip_valid(at);
        tc_buffer_add(&strict, at, (size_t)(valid_end - at));
        at = valid_end;
        if (*at == '\0') return strict;

        if (strncmp(at, TC_UTF8_NUL, TC_UTF8_NUL_SIZE) == 0) {
            tc_buffer_add(&strict, "\0", 1);
            at += TC_UTF8_NUL_SIZE;
        } else {
            tc_buffer_add_text(&strict, TC_UTF8_REPLACEMENT);
            at++;
        }
    }
}
