// Making values and errors, and looking into them.

#include <stdlib.h>
#include <string.h>

#include "internal.h"

enum { FIRST_CAPACITY = 4 };

static tc_value *new_value(tc_kind kind) {
    tc_value *value = tc_alloc(1, sizeof *value);
    value->kind = kind;
    return value;
}

tc_value *tc_scalar(tc_kind kind, const char *text) {
    tc_value *value = new_value(kind);
    value->text = text;
    return value;
}

tc_value *tc_null(void) {
    return new_value(TC_KIND_NULL);
}

tc_value *tc_bool(bool truth) {
    tc_value *value = new_value(TC_KIND_BOOL);
    value->truth = truth;
    return value;
}

tc_value *tc_string(const char *text) {
    return text ? tc_scalar(TC_KIND_STRING, tc_copy(text, strlen(text))) : tc_null();
}

tc_value *tc_array(void) {
    return new_value(TC_KIND_ARRAY);
}

tc_value *tc_object(void) {
    return new_value(TC_KIND_OBJECT);
}

void tc_append(tc_value *container, const char *key, tc_value *member) {
    if (container->length == container->capacity) {
        container->capacity = container->capacity > 0 ? container->capacity * 2 : FIRST_CAPACITY;
        struct tc_member *grown = tc_alloc(container->capacity, sizeof *grown);
        if (container->length > 0) memcpy(grown, container->members, container->length * sizeof *grown);
        container->members = grown;
    }
    container->members[container->length] = (struct tc_member){.key = key, .value = member};
    container->length++;
}

// The member `key` of `object`, if that is of the given kind. The search starts at the end, so that of two members that
// were read with one key, the last counts.
static struct tc_member *find_member(const tc_value *object, tc_kind kind, const char *key) {
    if (tc_kind_of(object) != kind) return NULL;
    for (size_t i = object->length; i > 0; i--) {
        struct tc_member *member = &object->members[i - 1];
        if (strcmp(member->key, key) == 0) return member;
    }
    return NULL;
}

// What an array or object holds for `value`. An absent value becomes `null`, and an error stops the call.
static tc_value *to_storable(tc_value *value) {
    if (tc_kind_of(value) == TC_KIND_ERROR) TC_MISUSE("an error was put into a value: ", tc_error_message(value));
    return value ? value : tc_null();
}

tc_value *tc_push(tc_value *array, tc_value *item) {
    if (tc_kind_of(array) != TC_KIND_ARRAY) TC_MISUSE("tc_push needs an array");
    tc_append(array, NULL, to_storable(item));
    return array;
}

tc_value *tc_set(tc_value *object, const char *key, tc_value *member) {
    if (tc_kind_of(object) != TC_KIND_OBJECT || !key) TC_MISUSE("tc_set needs an object and a key");
    struct tc_member *existing = find_member(object, TC_KIND_OBJECT, key);
    if (existing) {
        existing->value = to_storable(member);
    } else {
        tc_append(object, tc_copy(key, strlen(key)), to_storable(member));
    }
    return object;
}

tc_kind tc_kind_of(const tc_value *value) {
    return value ? value->kind : TC_KIND_NULL;
}

tc_value *tc_get(const tc_value *object, const char *key) {
    struct tc_member *member = find_member(object, TC_KIND_OBJECT, key);
    return member ? member->value : NULL;
}

size_t tc_length(const tc_value *value) {
    tc_kind kind = tc_kind_of(value);
    if (kind != TC_KIND_ARRAY && kind != TC_KIND_OBJECT) return 0;
    return value->length;
}

tc_value *tc_at(const tc_value *value, size_t index) {
    return index < tc_length(value) ? value->members[index].value : NULL;
}

const char *tc_key_at(const tc_value *object, size_t index) {
    return index < tc_length(object) ? object->members[index].key : NULL;
}

// Stops the call because `value` is not of the `type` that was asked for. `key` is its name in an object, or NULL.
static _Noreturn void panic_wrong_type(const tc_value *value, const char *key, const char *type) {
    const char *name = key ? tc_concat("`", key, "`") : "a value";
    const char *problem = value ? ", but is not one" : ", but is absent";
    TC_MISUSE(name, " was read as ", type, problem);
}

static const char *string_of(const tc_value *value, const char *key) {
    if (tc_kind_of(value) != TC_KIND_STRING) panic_wrong_type(value, key, "a string");
    return value->text;
}

static int64_t integer_of(const tc_value *value, const char *key) {
    int64_t integer;
    if (!tc_read_integer(value, &integer)) panic_wrong_type(value, key, "a 64-bit integer");
    return integer;
}

static double number_of(const tc_value *value, const char *key) {
    if (tc_kind_of(value) != TC_KIND_NUMBER) panic_wrong_type(value, key, "a number");
    if (tc_is_finite(value) && tc_overflows_double(value)) panic_wrong_type(value, key, "a double");
    return strtod(value->text, NULL);
}

static bool bool_of(const tc_value *value, const char *key) {
    if (tc_kind_of(value) != TC_KIND_BOOL) panic_wrong_type(value, key, "a boolean");
    return value->truth;
}

const char *tc_as_string(const tc_value *value) {
    return string_of(value, NULL);
}

int64_t tc_as_integer(const tc_value *value) {
    return integer_of(value, NULL);
}

double tc_as_number(const tc_value *value) {
    return number_of(value, NULL);
}

bool tc_as_bool(const tc_value *value) {
    return bool_of(value, NULL);
}

const char *tc_get_string(const tc_value *object, const char *key) {
    return string_of(tc_get(object, key), key);
}

int64_t tc_get_integer(const tc_value *object, const char *key) {
    return integer_of(tc_get(object, key), key);
}

double tc_get_number(const tc_value *object, const char *key) {
    return number_of(tc_get(object, key), key);
}

bool tc_get_bool(const tc_value *object, const char *key) {
    return bool_of(tc_get(object, key), key);
}

tc_value *tc_error_with(const char *code, const char *message, tc_value *details) {
    if (!code || !message) TC_MISUSE("an error needs a code and a message");
    if (details && details->kind != TC_KIND_OBJECT) TC_MISUSE("the details of an error must be an object");
    tc_value *error = new_value(TC_KIND_ERROR);
    tc_append(error, "code", tc_string(code));
    tc_append(error, "message", tc_string(message));
    if (details) tc_append(error, "details", details);
    return error;
}

tc_value *tc_error(const char *message) {
    return tc_error_with("execution_failed", message, NULL);
}

tc_value *tc_invalid_input(const char *message) {
    return tc_error_with("validation_input", message, NULL);
}

const char *tc_error_code(const tc_value *value) {
    struct tc_member *code = find_member(value, TC_KIND_ERROR, "code");
    return code ? code->value->text : NULL;
}

const char *tc_error_message(const tc_value *value) {
    struct tc_member *message = find_member(value, TC_KIND_ERROR, "message");
    return message ? message->value->text : NULL;
}

tc_value *tc_error_details(const tc_value *value) {
    struct tc_member *details = find_member(value, TC_KIND_ERROR, "details");
    return details ? details->value : NULL;
}
