// What the SDK's files share. None of this is part of the API.
#ifndef TOOLCRIB_INTERNAL_H
#define TOOLCRIB_INTERNAL_H

#include <toolcrib.h>

struct tc_member {
    const char *key; // NULL in an array
    tc_value *value;
};

struct tc_value {
    tc_kind kind;
    union {
        bool truth;
        // A string, or a number as JSON spells it. Numbers stay text until they are read, which keeps them exact
        // and leaves `strtod` out of plugins that have no use for it.
        const char *text;
        // An array, an object, or an error's `code`, `message` and `details`.
        struct {
            struct tc_member *members;
            size_t length;
            size_t capacity;
        };
    };
};

#define TC_COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline bool tc_is_digit(char character) {
    return character >= '0' && character <= '9';
}

// arena.c

/// Memory that lasts until the call ends. Unlike that of `tc_alloc`, it is not zeroed.
void *tc_arena_alloc(size_t size);
void tc_arena_reset(void);

// text.c

/// Text that grows. It starts as `{0}`.
typedef struct tc_buffer {
    char *bytes;
    size_t size;
    size_t capacity;
} tc_buffer;

void tc_buffer_add(tc_buffer *buffer, const char *bytes, size_t size);
void tc_buffer_add_text(tc_buffer *buffer, const char *text);
const char *tc_buffer_text(tc_buffer *buffer);
/// A copy of `size` bytes, with a zero after them.
const char *tc_copy(const char *bytes, size_t size);

// utf8.c

/// U+0000 as the SDK's strings hold it.
#define TC_UTF8_NUL "\xC0\x80"
#define TC_UTF8_NUL_SIZE (sizeof TC_UTF8_NUL - 1)
/// U+FFFD, which takes the place of a byte that is not UTF-8.
#define TC_UTF8_REPLACEMENT "\xEF\xBF\xBD"

/// The size of the character that `text` starts with, or 0 if that is not UTF-8.
size_t tc_utf8_size(const char *text);
/// Writes a code point at `out`, and returns where it ends.
char *tc_utf8_encode(char *out, uint32_t code);
/// `text` as strict UTF-8, for the host traps on anything else. It may hold zero bytes.
tc_buffer tc_utf8_strict(const char *text);

// value.c

/// A string or a number that keeps `text` without copying it.
tc_value *tc_scalar(tc_kind kind, const char *text);
/// Adds a member, neither copying `key` nor looking for it.
void tc_append(tc_value *container, const char *key, tc_value *member);

// number.c

/// Whether `value` is a whole number that fits in an int64_t. If so, it is stored in `integer`.
bool tc_read_integer(const tc_value *value, int64_t *integer);
/// Whether a number is one that JSON has: neither NaN nor an infinity.
bool tc_is_finite(const tc_value *number);
/// Whether a finite number is too large for a double.
bool tc_overflows_double(const tc_value *number);

// write.c

void tc_buffer_add_json(tc_buffer *buffer, const tc_value *value);

// schema.c

/// Reads JSON that the author wrote in a declaration.
tc_value *tc_parse_declaration(const char *json);
/// An array of `strings`, which end with NULL.
tc_value *tc_string_array(const char *const *strings);
tc_value *tc_schema(const tc_type *type);

// validate.c

/// Fills in the defaults of `value`, which is called `name`. Returns why it does not fit `type`, or NULL if it does.
const char *tc_validate(const tc_type *type, tc_value *value, const char *name);
/// Says where `value`, which is called `name`, has NaN or an infinity. Returns NULL if it has none.
const char *tc_find_non_finite(const tc_value *value, const char *name);

// definition.c

tc_value *tc_manifest(void);
tc_value *tc_definition(const tc_tool *tool);
const tc_type *tc_input_of(const tc_tool *tool);

// call.c

const tc_tool *tc_find_tool(const char *name);
tc_value *tc_call(const char *name, const char *args);
/// Frees all that the call was given and made.
void tc_end_call(void);

// host_wasm.c or host_native.c, which also define `tc_log`, `tc_progress`, `tc_partial` and `tc_panic`

const char *tc_host_config(void);

/// Stops the call for a misuse of the SDK. A line of the SDK's own would tell the author nothing.
#define TC_MISUSE(...) tc_panic(NULL, 0, tc_concat(__VA_ARGS__))

#endif
