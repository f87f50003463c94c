// Checks a value against a declared type. Each check returns what is wrong, or NULL if nothing is.

#include <string.h>

#include "internal.h"

// The keys and indexes that lead to a value. They are made into text only for a value that does not fit.
struct path {
    const struct path *parent; // NULL for the outermost value, whose name is its key
    const char *key; // NULL for an array's item
    size_t index;
};

static const char *path_text(const struct path *path) {
    if (!path->parent) return path->key;
    if (path->key) return tc_concat(path_text(path->parent), ".", path->key);
    return tc_concat(path_text(path->parent), "[", tc_integer((int64_t)path->index)->text, "]");
}

static const char *problem_at(const struct path *path, const char *problem) {
    return tc_concat("`", path_text(path), "` ", problem);
}

static const char *validate(const tc_type *type, tc_value *value, const struct path *path);

static const char *validate_range(const tc_type *type, const tc_value *value, const struct path *path) {
    int64_t integer;
    bool is_integer = tc_read_integer(value, &integer);
    if (is_integer && integer >= type->minimum && integer <= type->maximum) return NULL;
    const char *minimum = tc_integer(type->minimum)->text;
    const char *maximum = tc_integer(type->maximum)->text;
    return problem_at(path, tc_concat("must be an integer from ", minimum, " to ", maximum));
}

static const char *validate_number(const tc_type *type, const tc_value *value, const struct path *path) {
    if (value->kind != TC_KIND_NUMBER) return problem_at(path, "must be a number");
    if (tc_overflows_double(value)) return problem_at(path, "is too large for a double");
    if (!type->holds(value)) return problem_at(path, "has more digits than a double holds");
    return NULL;
}

static const char *validate_enum(const char *const *choices, const tc_value *value, const struct path *path) {
    if (value->kind == TC_KIND_STRING) {
        for (size_t i = 0; choices[i]; i++) {
            if (strcmp(choices[i], value->text) == 0) return NULL;
        }
    }
    return problem_at(path, tc_concat("must be one of ", tc_write(tc_string_array(choices))));
}

static const char *validate_array(const tc_type *items, tc_value *array, const struct path *path) {
    if (array->kind != TC_KIND_ARRAY) return problem_at(path, "must be an array");
    for (size_t i = 0; i < array->length; i++) {
        struct path item_path = {.parent = path, .index = i};
        const char *problem = validate(items, tc_at(array, i), &item_path);
        if (problem) return problem;
    }
    return NULL;
}

static bool is_known_field(const tc_field *fields, const char *key) {
    for (const tc_field *field = fields; field->name; field++) {
        if (strcmp(field->name, key) == 0) return true;
    }
    return false;
}

// Checks the member of `object` that `field` declares. If the member is absent, the field's default is added first.
static const char *validate_field(const tc_field *field, tc_value *object, const struct path *object_path) {
    struct path path = {.parent = object_path, .key = field->name};
    tc_value *member = tc_get(object, field->name);
    if (!member && field->fallback) {
        member = tc_parse_declaration(field->fallback);
        tc_append(object, field->name, member);
    }
    if (member) return validate(field->type, member, &path);
    if (field->optional) return NULL;
    return problem_at(&path, "is missing");
}

static const char *validate_object(const tc_field *fields, tc_value *object, const struct path *path) {
    if (object->kind != TC_KIND_OBJECT) return problem_at(path, "must be an object");
    for (size_t i = 0; i < object->length; i++) {
        const char *key = tc_key_at(object, i);
        if (!is_known_field(fields, key)) {
            struct path member_path = {.parent = path, .key = key};
            return problem_at(&member_path, "is not a known field");
        }
    }
    for (const tc_field *field = fields; field->name; field++) {
        const char *problem = validate_field(field, object, path);
        if (problem) return problem;
    }
    return NULL;
}

static const char *validate(const tc_type *type, tc_value *value, const struct path *path) {
    switch (type->shape) {
    case TC_SHAPE_STRING: return value->kind == TC_KIND_STRING ? NULL : problem_at(path, "must be a string");
    case TC_SHAPE_INTEGER: return tc_is_integer(value) ? NULL : problem_at(path, "must be a 64-bit integer");
    case TC_SHAPE_RANGE: return validate_range(type, value, path);
    case TC_SHAPE_NUMBER: return validate_number(type, value, path);
    case TC_SHAPE_BOOL: return value->kind == TC_KIND_BOOL ? NULL : problem_at(path, "must be true or false");
    case TC_SHAPE_ENUM: return validate_enum(type->choices, value, path);
    case TC_SHAPE_ARRAY: return validate_array(type->items, value, path);
    case TC_SHAPE_OBJECT: return validate_object(type->fields, value, path);
    case TC_SHAPE_SCHEMA: break;
    }
    return NULL;
}

const char *tc_validate(const tc_type *type, tc_value *value, const char *name) {
    if (value->kind == TC_KIND_ERROR) return tc_error_message(value);
    if (!type) return NULL;
    struct path root = {.key = name};
    return validate(type, value, &root);
}

static const char *find_non_finite(const tc_value *value, const struct path *path, int depth) {
    tc_kind kind = tc_kind_of(value);
    if (kind == TC_KIND_NUMBER && !tc_is_finite(value)) {
        return problem_at(path, tc_concat("is ", value->text, ", which JSON does not have"));
    }
    if (kind != TC_KIND_ARRAY && kind != TC_KIND_OBJECT && kind != TC_KIND_ERROR) return NULL;
    if (depth >= TC_MAX_DEPTH) TC_MISUSE("a value nests too deeply to be written, or contains itself");
    for (size_t i = 0; i < value->length; i++) {
        struct path member_path = {.parent = path, .key = value->members[i].key, .index = i};
        const char *found = find_non_finite(value->members[i].value, &member_path, depth + 1);
        if (found) return found;
    }
    return NULL;
}

const char *tc_find_non_finite(const tc_value *value, const char *name) {
    struct path root = {.key = name};
    return find_non_finite(value, &root, 0);
}
