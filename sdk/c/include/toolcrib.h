/// Write toolcrib plugins in C11. A tool is a function from JSON to JSON, and a row in a table:
///
///     static tc_value *greet(tc_value *args) {
///         return tc_string(tc_concat("Hello, ", tc_get_string(args, "name"), "!"));
///     }
///
///     static const tc_tool tools[] = {{
///         .name = "greet",
///         .description = "Greets someone by name.",
///         .run = greet,
///         .input = TC_OBJECT(TC_FIELD("name", TC_STRING, "Who to greet.")),
///     }};
///
///     TC_PLUGIN(tools, .name = "hello");
///
/// Memory: whatever the SDK returns lives until the call ends, and is then freed for you. It copies the strings
/// that you give it.
///
/// Strings are UTF-8 and end in a zero byte. So that none is cut short, U+0000 is the two bytes C0 80, and is turned
/// back on its way out. Any other byte that is not UTF-8 goes out as U+FFFD.
#ifndef TOOLCRIB_H
#define TOOLCRIB_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// ---- Reading values ----

/// A JSON value, or an error. NULL stands for a value that is absent, and is written as `null`.
typedef struct tc_value tc_value;

/// What a value is.
typedef enum tc_kind {
    TC_KIND_NULL,
    TC_KIND_BOOL,
    TC_KIND_NUMBER,
    TC_KIND_STRING,
    TC_KIND_ARRAY,
    TC_KIND_OBJECT,
    TC_KIND_ERROR,
} tc_kind;

/// What `value` is. An absent value is TC_KIND_NULL.
tc_kind tc_kind_of(const tc_value *value);

/// Whether `value` is a whole number that fits in an int64_t. `3.0` and `3e0` are.
bool tc_is_integer(const tc_value *value);

/// Whether `value` is a number that a double holds, as 0.1 is. `tc_as_number` rounds others, such as 9007199254740993.
bool tc_is_double(const tc_value *value);

/// The member `key` of an object; NULL if there is none, or if `object` is not an object.
tc_value *tc_get(const tc_value *object, const char *key);

/// How many items an array has, or members an object. It is 0 for anything else.
size_t tc_length(const tc_value *value);

/// An array's item or an object's member, counted from 0; NULL past the end.
tc_value *tc_at(const tc_value *value, size_t index);

/// The key of an object's member, counted from 0; NULL past the end.
const char *tc_key_at(const tc_value *object, size_t index);

/// A value as a C value. Asking for a type that it does not have is a bug, and stops the call as TC_ASSERT does.
const char *tc_as_string(const tc_value *value);
int64_t tc_as_integer(const tc_value *value);
double tc_as_number(const tc_value *value);
bool tc_as_bool(const tc_value *value);

/// The member `key` of an object as a C value. A member that is absent or of another type stops the call, so before
/// you read an optional one, see whether `tc_get` finds it.
const char *tc_get_string(const tc_value *object, const char *key);
int64_t tc_get_integer(const tc_value *object, const char *key);
double tc_get_number(const tc_value *object, const char *key);
bool tc_get_bool(const tc_value *object, const char *key);

// ---- Making values ----

/// A new value. A NULL string becomes `null`. An array or object starts empty.
/// JSON has no NaN or infinity: a result that holds one fails with its path, and `tc_write` stops the call.
tc_value *tc_null(void);
tc_value *tc_bool(bool truth);
tc_value *tc_integer(int64_t integer);
tc_value *tc_number(double number);
tc_value *tc_string(const char *text);
tc_value *tc_array(void);
tc_value *tc_object(void);

/// Adds `item` to the end of `array`, and returns the array.
tc_value *tc_push(tc_value *array, tc_value *item);

/// Sets the member `key` of `object`, and returns the object. Members keep the order in which they were first set.
tc_value *tc_set(tc_value *object, const char *key, tc_value *member);

/// How many arrays and objects may stand one within another.
#define TC_MAX_DEPTH 128

/// Reads JSON text. The result is an error if the text is not JSON, or nests deeper than TC_MAX_DEPTH.
tc_value *tc_parse(const char *json);

/// A value as compact JSON text. An error is written as `{code, message, details}`.
const char *tc_write(const tc_value *value);

// ---- Failing ----

/// An error for a tool to return: it could not do its work. Say why and what would help, for a model will read it.
tc_value *tc_error(const char *message);

/// An error for a tool to return: an argument is wrong in a way that its type could not say.
tc_value *tc_invalid_input(const char *message);

/// An error with a `code` such as `rate_limited`, and `details`: an object of facts for programs, or NULL.
tc_value *tc_error_with(const char *code, const char *message, tc_value *details);

/// The parts of an error; NULL if `value` is not one.
const char *tc_error_code(const tc_value *value);
const char *tc_error_message(const tc_value *value);
tc_value *tc_error_details(const tc_value *value);

/// Stops the call, from any function, unless `condition` holds. The caller gets `message`, and the log gets it with
/// the file and line. Plain `assert` does the same, but NDEBUG does not switch this one off.
#define TC_ASSERT(condition, message) ((condition) ? (void)0 : tc_panic(__FILE__, __LINE__, message))

/// What a failed TC_ASSERT calls. `file` may be NULL.
_Noreturn void tc_panic(const char *file, int line, const char *message);

#ifdef __wasm__
// The C library's `__assert_fail` would link `fprintf`. The function is renamed, not redefined, because zig's linker
// finds the library's first.
#define __assert_fail tc_assert_fail
_Noreturn void tc_assert_fail(const char *condition, const char *file, int line, const char *function);
#endif

// ---- Memory and text ----

/// Zeroed room for `count` things of `size` bytes, until the call ends. It is never NULL.
/// Use `malloc` for what a kept instance should remember.
void *tc_alloc(size_t count, size_t size);

/// Joins any number of strings. A NULL among them counts as empty.
#define tc_concat(...) \
    tc_join((const char *const[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(const char *), "")

/// Joins `count` strings, with `separator` between them.
const char *tc_join(const char *const *pieces, size_t count, const char *separator);

/// Formats as `printf` does. Using it, or `tc_number`, links the C library's formatter into the plugin.
#ifdef __GNUC__
__attribute__((format(printf, 1, 2)))
#endif
const char *tc_format(const char *format, ...);

// ---- The host ----

/// The operator's `config`: an object of the plugin's `config` type, with its defaults filled in.
tc_value *tc_config(void);

/// How much a line of the log matters. TC_DEBUG is hidden by default.
typedef enum tc_level { TC_DEBUG, TC_INFO, TC_WARN, TC_ERROR } tc_level;

/// Writes one line in the operator's log. What a plugin prints goes there too.
void tc_log(tc_level level, const char *message);

/// Says that `done` units of work out of `total` are finished. `total` may be TC_UNKNOWN, and `message` NULL.
void tc_progress(double done, double total, const char *message);
#define TC_UNKNOWN (-1.0)

/// Sends the next piece of output ahead of the result, which must still be whole.
void tc_partial(const char *text);

// ---- Types ----

/// The type of an input, an output or a config. Make one with the macros below, outside any function.
typedef struct tc_type {
    enum tc_shape {
        TC_SHAPE_STRING,
        TC_SHAPE_INTEGER,
        TC_SHAPE_RANGE,
        TC_SHAPE_NUMBER,
        TC_SHAPE_BOOL,
        TC_SHAPE_ENUM,
        TC_SHAPE_ARRAY,
        TC_SHAPE_OBJECT,
        TC_SHAPE_SCHEMA,
    } shape;
    int64_t minimum;
    int64_t maximum;
    const char *const *choices;
    const struct tc_type *items;
    const struct tc_field *fields;
    const char *schema;
    // Only TC_NUMBER names this check, which leaves `strtod` and `snprintf` out of plugins that declare no double.
    bool (*holds)(const tc_value *number);
} tc_type;

/// One member of a TC_OBJECT. It is required unless it is `optional` or has a `fallback`.
typedef struct tc_field {
    const char *name;
    const tc_type *type;
    const char *description;
    /// The member may be left out, and `tc_get` then gives NULL.
    bool optional;
    /// The member's default, as TC_JSON.
    const char *fallback;
} tc_field;

/// JSON as it is written, with no escaping: `TC_JSON({"name": "Ada"})`.
#define TC_JSON(...) #__VA_ARGS__

#define TC_STRING (&(const tc_type){.shape = TC_SHAPE_STRING})
#define TC_INTEGER (&(const tc_type){.shape = TC_SHAPE_INTEGER})
#define TC_NUMBER (&(const tc_type){.shape = TC_SHAPE_NUMBER, .holds = tc_is_double})
#define TC_BOOL (&(const tc_type){.shape = TC_SHAPE_BOOL})
#define TC_ANY TC_SCHEMA({})

/// An integer from `least` to `most`, both included.
#define TC_RANGE(least, most) (&(const tc_type){.shape = TC_SHAPE_RANGE, .minimum = (least), .maximum = (most)})

/// One of some strings: `TC_ENUM("left", "right")`.
#define TC_ENUM(...) (&(const tc_type){.shape = TC_SHAPE_ENUM, .choices = (const char *const[]){__VA_ARGS__, NULL}})

/// An array whose items have one type.
#define TC_ARRAY(item_type) (&(const tc_type){.shape = TC_SHAPE_ARRAY, .items = TC_MUST_BE_A_TYPE(item_type)})

/// An object with one TC_FIELD or more.
#define TC_OBJECT(...) (&(const tc_type){.shape = TC_SHAPE_OBJECT, .fields = (const tc_field[]){__VA_ARGS__, {0}}})

/// A name, a type and a description, and then any other members of `tc_field`:
/// `TC_FIELD("times", TC_INTEGER, "How often.", .fallback = TC_JSON(2))`.
#define TC_FIELD(field_name, field_type, ...) \
    {.name = (field_name), .type = TC_MUST_BE_A_TYPE(field_type), .description = __VA_ARGS__}

/// A JSON Schema of your own, for a field or a whole input: `TC_SCHEMA({"type": "string", "minLength": 1})`.
/// Only the host checks values against it, and nothing fills in its defaults.
#define TC_SCHEMA(...) (&(const tc_type){.shape = TC_SHAPE_SCHEMA, .schema = #__VA_ARGS__})

// Many compilers would only warn of a number or a string in the place of a type.
#define TC_MUST_BE_A_TYPE(type) _Generic((type), const tc_type *: (type))

// ---- Tools ----

/// MCP's hints, to be joined with `|`. One that is not given is left unsaid; `TC_NOT(TC_DESTRUCTIVE)` denies it.
enum { TC_READ_ONLY = 1, TC_DESTRUCTIVE = 2, TC_IDEMPOTENT = 4, TC_OPEN_WORLD = 8 };
#define TC_NOT(hints) ((hints) << 4)

/// A call that shows how a tool is used. `toolcrib plugin test` runs it, as does `tc_test_examples`.
typedef struct tc_example {
    const char *title;
    const char *description;
    /// The arguments, as TC_JSON.
    const char *args;
    /// The exact result, as TC_JSON.
    const char *result;
    /// The result in words, where it is not always the same.
    const char *hint;
} tc_example;

/// A tool's examples: `TC_EXAMPLES({.title = "Greet Ada", .args = TC_JSON({"name": "Ada"})})`.
#define TC_EXAMPLES(...) ((const tc_example[]){__VA_ARGS__, {0}})

/// A tool's tags: `TC_TAGS("text", "demo")`.
#define TC_TAGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/// A tool. It needs a name and `run`, and should have a description.
typedef struct tc_tool {
    const char *name;
    const char *title;
    const char *description;
    /// Longer guidance, which is shown on request.
    const char *notes;
    /// Gets arguments that fit `input`, with its defaults filled in. Returns the result, or an error.
    tc_value *(*run)(tc_value *args);
    /// A TC_OBJECT or a TC_SCHEMA. Without one, the tool takes no arguments.
    const tc_type *input;
    const tc_type *output;
    unsigned hints;
    const char *const *tags;
    const tc_example *examples;
} tc_tool;

/// What a plugin says about itself.
typedef struct tc_plugin {
    const tc_tool *tools;
    size_t tool_count;
    const char *name;
    const char *version;
    const char *description;
    /// A TC_OBJECT or a TC_SCHEMA that the operator's `config` must fit.
    const tc_type *config;
    /// The access that it needs, as TC_JSON in the shape of the operator's `allow`. Asking grants nothing.
    const char *requests;
} tc_plugin;

/// Makes this program a plugin. Use it once, with an array of `tc_tool` and then other members of `tc_plugin`.
#define TC_PLUGIN(table, ...) \
    const tc_plugin tc_this_plugin = {.tools = (table), .tool_count = sizeof(table) / sizeof *(table), __VA_ARGS__}

/// Defined by TC_PLUGIN.
extern const tc_plugin tc_this_plugin;

// ---- Native tests ----

#ifndef __wasm__

/// Calls a tool with JSON arguments, and gives its result or error. It frees all that the SDK returned before.
tc_value *tc_test_call(const char *tool, const char *args);

/// Runs every example, prints a line for each, and says whether all gave what their tools declare.
bool tc_test_examples(void);

/// Sets, as JSON text, what `tc_config` reads in later calls. It starts as `{}`.
void tc_test_set_config(const char *config);

/// What the last call told the host, in order: an array of `{level, message}` for the log, `{done, total, message}`
/// for progress, and `{partial}`.
tc_value *tc_test_events(void);

/// A tool's MCP definition; NULL if there is no such tool.
tc_value *tc_test_definition(const char *tool);

/// The plugin's manifest.
tc_value *tc_test_manifest(void);

#endif
#endif
