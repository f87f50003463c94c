// Putting strings together.

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "internal.h"

enum { SPARE_CAPACITY = 64 };

// Doubles the buffer's capacity, or grows it further if `added_size` bytes would still not fit.
static void grow(tc_buffer *buffer, size_t added_size) {
    size_t capacity = buffer->capacity * 2 + SPARE_CAPACITY;
    if (added_size >= capacity - buffer->size) capacity = buffer->size + added_size + SPARE_CAPACITY;
    char *grown = tc_arena_alloc(capacity);
    if (buffer->size > 0) memcpy(grown, buffer->bytes, buffer->size);
    buffer->bytes = grown;
    buffer->capacity = capacity;
}

void tc_buffer_add(tc_buffer *buffer, const char *bytes, size_t size) {
    // One byte is always left for the final zero.
    if (size >= buffer->capacity - buffer->size) grow(buffer, size);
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
    char *copy = tc_arena_alloc(size + 1);
    memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

const char *tc_join(const char *const *pieces, size_t count, const char *separator) {
    tc_buffer joined = {0};
    for (size_t i = 0; i < count; i++) {
        if (i > 0) tc_buffer_add_text(&joined, separator);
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

    char *text = tc_arena_alloc((size_t)size + 1);
    va_start(args, format);
    vsnprintf(text, (size_t)size + 1, format, args);
    va_end(args);
    return text;
}
