// What a declared type means: its JSON Schema, and the values that fit it.

#include <string.h>

#include "internal.h"

tc_value *tc_declared(const char *json) {
    tc_value *value = tc_parse(json);
    if (tc_kind_of(value) == TC_KIND_ERROR) TC_MISUSE("in the declaration `", json, "`, ", tc_error_message(value));
    return value;
}

tc_value *tc_strings(const char *const *strings) {
    tc_value *array = tc_array();
    while (strings && *strings) tc_push(array, tc_string(*strings++));
    return array;
}

static tc_value *typed(const char *name) {
    return tc_set(tc_object(), "type", tc_string(name));
}

static tc_value *field_schema(const tc_field *field) {
    tc_value *schema = tc_schema(field->type);
    if (field->description && *field->description) tc_set(schema, "description", tc_string(field->description));
    if (field->fallback) {
        const char *misfit = tc_fit(field->type, tc_declared(field->fallback), field->name);
        if (misfit) TC_MISUSE("a fallback does not fit its field: ", misfit);
        tc_set(schema, "default", tc_declared(field->fallback));
    }
    return schema;
}

static tc_value *object_schema(const tc_field *fields) {
    tc_value *properties = tc_object(), *required = tc_array();
    for (const tc_field *field = fields; field->name; field++) {
        if (tc_get(properties, field->name)) TC_MISUSE("two fields are named `", field->name, "`");
        tc_set(properties, field->name, field_schema(field));
        if (!field->optional && !field->fallback) tc_push(required, tc_string(field->name));
    }
    tc_value *schema = tc_set(typed("object"), "properties", properties);
    if (tc_length(required)) tc_set(schema, "required", required);
    return tc_set(schema, "additionalProperties", tc_bool(false));
}

tc_value *tc_schema(const tc_type *type) {
    switch (type->shape) {
    case TC_SHAPE_STRING: return typed("string");
    case TC_SHAPE_INTEGER: return typed("integer");
    case TC_SHAPE_RANGE:
        return tc_set(tc_set(typed("integer"), "minimum", tc_integer(type->minimum)), "maximum",
                      tc_integer(type->maximum));
    case TC_SHAPE_NUMBER: return typed("number");
    case TC_SHAPE_BOOL: return typed("boolean");
    case TC_SHAPE_ENUM: return tc_set(typed("string"), "enum", tc_strings(type->choices));
    case TC_SHAPE_ARRAY: return tc_set(typed("array"), "items", tc_schema(type->items));
    case TC_SHAPE_OBJECT: return object_schema(type->fields);
    case TC_SHAPE_SCHEMA: break;
    }
    tc_value *schema = tc_declared(type->schema);
    if (tc_kind_of(schema) != TC_KIND_OBJECT) TC_MISUSE("the schema `", type->schema, "` is not an object");
    return schema;
}

// The way to a value. It is spelled out only for one that does not fit.
struct path {
    const struct path *parent;
    const char *key; // NULL for an array's item
    size_t index;
};

static const char *spell(const struct path *path) {
    if (!path->parent) return path->key;
    if (path->key) return tc_concat(spell(path->parent), ".", path->key);
    return tc_concat(spell(path->parent), "[", tc_integer((int64_t)path->index)->text, "]");
}

static const char *misfit_at(const struct path *path, const char *problem) {
    return tc_concat("`", spell(path), "` ", problem);
}

static const char *fit(const tc_type *type, tc_value *value, const struct path *path);

static const char *fit_range(const tc_type *type, const tc_value *value, const struct path *path) {
    int64_t integer;
    if (tc_read_integer(value, &integer) && integer >= type->minimum && integer <= type->maximum) return NULL;
    const char *least = tc_integer(type->minimum)->text, *most = tc_integer(type->maximum)->text;
    return misfit_at(path, tc_concat("must be an integer from ", least, " to ", most));
}

static const char *fit_number(const tc_type *type, const tc_value *value, const struct path *path) {
    if (value->kind != TC_KIND_NUMBER) return misfit_at(path, "must be a number");
    if (tc_overflows_double(value)) return misfit_at(path, "is too large for a double");
    return type->holds(value) ? NULL : misfit_at(path, "has more digits than a double holds");
}

static const char *fit_enum(const char *const *choices, const tc_value *value, const struct path *path) {
    for (const char *const *choice = choices; *choice && value->kind == TC_KIND_STRING; choice++) {
        if (strcmp(*choice, value->text) == 0) return NULL;
    }
    return misfit_at(path, tc_concat("must be one of ", tc_write(tc_strings(choices))));
}

static const char *fit_array(const tc_type *items, tc_value *array, const struct path *path) {
    if (array->kind != TC_KIND_ARRAY) return misfit_at(path, "must be an array");
    for (size_t i = 0; i < array->length; i++) {
        const char *misfit = fit(items, tc_at(array, i), &(struct path){path, NULL, i});
        if (misfit) return misfit;
    }
    return NULL;
}

static const char *fit_object(const tc_field *fields, tc_value *object, const struct path *path) {
    if (object->kind != TC_KIND_OBJECT) return misfit_at(path, "must be an object");
    for (size_t i = 0; i < object->length; i++) {
        const tc_field *field = fields;
        while (field->name && strcmp(field->name, tc_key_at(object, i)) != 0) field++;
        if (!field->name) return misfit_at(&(struct path){path, tc_key_at(object, i), 0}, "is not a known field");
    }
    for (const tc_field *field = fields; field->name; field++) {
        struct path here = {path, field->name, 0};
        tc_value *member = tc_get(object, field->name);
        if (!member && field->fallback) tc_append(object, field->name, member = tc_declared(field->fallback));
        if (!member && field->optional) continue;
        const char *misfit = member ? fit(field->type, member, &here) : misfit_at(&here, "is missing");
        if (misfit) return misfit;
    }
    return NULL;
}

static const char *fit(const tc_type *type, tc_value *value, const struct path *path) {
    switch (type->shape) {
    case TC_SHAPE_STRING: return value->kind == TC_KIND_STRING ? NULL : misfit_at(path, "must be a string");
    case TC_SHAPE_INTEGER: return tc_is_integer(value) ? NULL : misfit_at(path, "must be a 64-bit integer");
    case TC_SHAPE_RANGE: return fit_range(type, value, path);
    case TC_SHAPE_NUMBER: return fit_number(type, value, path);
    case TC_SHAPE_BOOL: return value->kind == TC_KIND_BOOL ? NULL : misfit_at(path, "must be true or false");
    case TC_SHAPE_ENUM: return fit_enum(type->choices, value, path);
    case TC_SHAPE_ARRAY: return fit_array(type->items, value, path);
    case TC_SHAPE_OBJECT: return fit_object(type->fields, value, path);
    case TC_SHAPE_SCHEMA: break;
    }
    return NULL;
}

const char *tc_fit(const tc_type *type, tc_value *value, const char *name) {
    if (value->kind == TC_KIND_ERROR) return tc_error_message(value);
    return type ? fit(type, value, &(struct path){NULL, name, 0}) : NULL;
}

static const char *find_non_finite(const tc_value *value, const struct path *path, int depth) {
    tc_kind kind = tc_kind_of(value);
    if (kind == TC_KIND_NUMBER && !tc_is_finite(value)) {
        return misfit_at(path, tc_concat("is ", value->text, ", which JSON does not have"));
    }
    if (kind != TC_KIND_ARRAY && kind != TC_KIND_OBJECT && kind != TC_KIND_ERROR) return NULL;
    if (depth >= TC_MAX_DEPTH) TC_MISUSE("a value nests too deeply to be written, or contains itself");
    for (size_t i = 0; i < value->length; i++) {
        struct path here = {path, value->members[i].key, i};
        const char *found = find_non_finite(value->members[i].value, &here, depth + 1);
        if (found) return found;
    }
    return NULL;
}

const char *tc_find_non_finite(const tc_value *value, const char *name) {
    return find_non_finite(value, &(struct path){NULL, name, 0}, 0);
}
