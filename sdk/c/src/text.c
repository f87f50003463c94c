// Putting strings together.

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "internal.h"

void tc_buffer_add(tc_buffer *buffer, const char *bytes, size_t size) {
    // One byte is always left for the final zero.
    if (size >= buffer->capacity - buffer->size) {
        size_t capacity = buffer->capacity * 2 + 64;
        if (size >= capacity - buffer->size) capacity = buffer->size + size + 64;
        char *grown = tc_arena_take(capacity);
        if (buffer->size) memcpy(grown, buffer->bytes, buffer->size);
        buffer->bytes = grown;
        buffer->capacity = capacity;
    }
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
}

void tc_buffer_add_text(tc_buffer *buffer, const char *text) {
    if (text) tc_buffer_add(buffer, text, strlen(text));
}

const char *tc_buffer_text(tc_buffer *buffer) {
    if (!buffer->bytes) return "";
    buffer->bytes[buffer->size] = '\0';
    return buffer->bytes;
}

const char *tc_copy(const char *bytes, size_t size) {
    char *copy = memcpy(tc_arena_take(size + 1), bytes, size);
    copy[size] = '\0';
    return copy;
}

const char *tc_join(const char *const *pieces, size_t count, const char *separator) {
    tc_buffer joined = {0};
    for (size_t i = 0; i < count; i++) {
        if (i) tc_buffer_add_text(&joined, separator);
        tc_buffer_add_text(&joined, pieces[i]);
    }
    return tc_buffer_text(&joined);
}

const char *tc_format(const char *format, ...) {
    va_list args;
    va_start(args, format);
    int size = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (size < 0) TC_MISUSE("tc_format could not format `", format, "`");

    char *text = tc_arena_take((size_t)size + 1);
    va_start(args, format);
    vsnprintf(text, (size_t)size + 1, format, args);
    va_end(args);
    return text;
}
