// From values to JSON text, which is valid UTF-8 whatever bytes the strings hold.

#include <string.h>

#include "internal.h"

// Writes the character at `at`, which cannot stand in a JSON string as it is, and returns where it ends.
static const char *write_escape(tc_buffer *out, const char *at) {
    static const char meanings[] = "\"\\\b\f\n\r\t", names[] = "\"\\bfnrt", hex[] = "0123456789abcdef";
    if (strncmp(at, TC_UTF8_NUL, 2) == 0) {
        tc_buffer_add_text(out, "\\u0000");
        return at + 2;
    }
    unsigned char byte = (unsigned char)*at;
    const char *meaning = strchr(meanings, *at);
    if (meaning) {
        tc_buffer_add(out, (char[]){'\\', names[meaning - meanings]}, 2);
    } else if (byte < ' ') {
        tc_buffer_add(out, (char[]){'\\', 'u', '0', '0', hex[byte / 16], hex[byte % 16]}, 6);
    } else {
        tc_buffer_add_text(out, TC_UTF8_REPLACEMENT);
    }
    return at + 1;
}

static size_t plain_size(const char *at) {
    unsigned char byte = (unsigned char)*at;
    return byte >= 0x80 ? tc_utf8_size(at) : byte >= ' ' && byte != '"' && byte != '\\';
}

static void write_string(tc_buffer *out, const char *at) {
    tc_buffer_add_text(out, "\"");
    while (*at) {
        const char *run = at;
        for (size_t size; (size = plain_size(at));) at += size;
        tc_buffer_add(out, run, (size_t)(at - run));
        if (*at) at = write_escape(out, at);
    }
    tc_buffer_add_text(out, "\"");
}

static void write_value(tc_buffer *out, const tc_value *value, int depth);

static void write_members(tc_buffer *out, const tc_value *container, const char brackets[2], int depth) {
    if (depth > TC_MAX_DEPTH) TC_MISUSE("a value nests too deeply to be written, or contains itself");
    tc_buffer_add(out, &brackets[0], 1);
    for (size_t i = 0; i < container->length; i++) {
        if (i) tc_buffer_add_text(out, ",");
        if (container->members[i].key) {
            write_string(out, container->members[i].key);
            tc_buffer_add_text(out, ":");
        }
        write_value(out, container->members[i].value, depth);
    }
    tc_buffer_add(out, &brackets[1], 1);
}

static void write_value(tc_buffer *out, const tc_value *value, int depth) {
    switch (tc_kind_of(value)) {
    case TC_KIND_NULL: tc_buffer_add_text(out, "null"); break;
    case TC_KIND_BOOL: tc_buffer_add_text(out, value->truth ? "true" : "false"); break;
    case TC_KIND_NUMBER: tc_buffer_add_text(out, value->text); break;
    case TC_KIND_STRING: write_string(out, value->text); break;
    case TC_KIND_ARRAY: write_members(out, value, "[]", depth + 1); break;
    case TC_KIND_OBJECT:
    case TC_KIND_ERROR: write_members(out, value, "{}", depth + 1); break;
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
