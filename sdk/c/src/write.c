// Writes values as JSON text, which is valid UTF-8 whatever bytes the strings hold.

#include <string.h>

#include "internal.h"

// Writes the character at `at`, which cannot stand in a JSON string as it is, and returns where it ends.
static const char *write_escape(tc_buffer *out, const char *at) {
    // Each of these characters is escaped with the letter at the same index.
    static const char characters[] = "\"\\\b\f\n\r\t";
    static const char letters[] = "\"\\bfnrt";
    static const char hex_digits[] = "0123456789abcdef";

    if (strncmp(at, TC_UTF8_NUL, TC_UTF8_NUL_SIZE) == 0) {
        tc_buffer_add_text(out, "\\u0000");
        return at + TC_UTF8_NUL_SIZE;
    }
    unsigned char byte = (unsigned char)*at;
    const char *listed = strchr(characters, *at);
    if (listed) {
        char escape[] = {'\\', letters[listed - characters]};
        tc_buffer_add(out, escape, sizeof escape);
    } else if (byte < ' ') {
        char escape[] = {'\\', 'u', '0', '0', hex_digits[byte / 16], hex_digits[byte % 16]};
        tc_buffer_add(out, escape, sizeof escape);
    } else {
        tc_buffer_add_text(out, TC_UTF8_REPLACEMENT);
    }
    return at + 1;
}

// The size of the character at `at` if it can stand in a JSON string as it is, or else 0.
static size_t plain_size(const char *at) {
    unsigned char byte = (unsigned char)*at;
    if (byte >= 0x80) return tc_utf8_size(at);
    if (byte < ' ' || byte == '"' || byte == '\\') return 0;
    return 1;
}

// Where `text` ends, or first has a character that cannot stand in a JSON string as it is.
static const char *skip_plain(const char *text) {
    while (true) {
        size_t size = plain_size(text);
        if (size == 0) return text;
        text += size;
    }
}

static void write_string(tc_buffer *out, const char *text) {
    tc_buffer_add_text(out, "\"");
    const char *at = text;
    while (*at != '\0') {
        const char *plain_end = skip_plain(at);
        tc_buffer_add(out, at, (size_t)(plain_end - at));
        at = plain_end;
        if (*at != '\0') at = write_escape(out, at);
    }
    tc_buffer_add_text(out, "\"");
}

static void write_value(tc_buffer *out, const tc_value *value, int depth);

static void write_members(tc_buffer *out, const tc_value *container, char open, char close, int depth) {
    if (depth > TC_MAX_DEPTH) TC_MISUSE("a value nests too deeply to be written, or contains itself");
    tc_buffer_add(out, &open, 1);
    for (size_t i = 0; i < container->length; i++) {
        const struct tc_member *member = &container->members[i];
        if (i > 0) tc_buffer_add_text(out, ",");
        if (member->key) {
            write_string(out, member->key);
            tc_buffer_add_text(out, ":");
        }
        write_value(out, member->value, depth);
    }
    tc_buffer_add(out, &close, 1);
}

static void write_value(tc_buffer *out, const tc_value *value, int depth) {
    switch (tc_kind_of(value)) {
    case TC_KIND_NULL: tc_buffer_add_text(out, "null"); break;
    case TC_KIND_BOOL: tc_buffer_add_text(out, value->truth ? "true" : "false"); break;
    case TC_KIND_NUMBER: tc_buffer_add_text(out, value->text); break;
    case TC_KIND_STRING: write_string(out, value->text); break;
    case TC_KIND_ARRAY: write_members(out, value, '[', ']', depth + 1); break;
    case TC_KIND_OBJECT:
    case TC_KIND_ERROR: write_members(out, value, '{', '}', depth + 1); break;
    }
}

void tc_buffer_add_json(tc_buffer *buffer, const tc_value *value) {
    const char *non_finite = tc_find_non_finite(value, "value");
    if (non_finite) TC_MISUSE(non_finite);
    write_value(buffer, value, 0);
}

const char *tc_write(const tc_value *value) {
    tc_buffer json = {0};
    tc_buffer_add_json(&json, value);
    return tc_buffer_text(&json);
}
