// Makes the JSON Schema of a declared type.

#include "internal.h"

tc_value *tc_parse_declaration(const char *json) {
    tc_value *value = tc_parse(json);
    if (tc_kind_of(value) == TC_KIND_ERROR) TC_MISUSE("in the declaration `", json, "`, ", tc_error_message(value));
    return value;
}

tc_value *tc_string_array(const char *const *strings) {
    tc_value *array = tc_array();
    if (!strings) return array;
    for (size_t i = 0; strings[i]; i++) {
        tc_push(array, tc_string(strings[i]));
    }
    return array;
}

static tc_value *schema_of_type(const char *name) {
    return tc_set(tc_object(), "type", tc_string(name));
}

static tc_value *field_schema(const tc_field *field) {
    tc_value *schema = tc_schema(field->type);
    if (field->description && *field->description) tc_set(schema, "description", tc_string(field->description));
    if (field->fallback) {
        const char *problem = tc_validate(field->type, tc_parse_declaration(field->fallback), field->name);
        if (problem) TC_MISUSE("a fallback does not fit its field: ", problem);
        tc_set(schema, "default", tc_parse_declaration(field->fallback));
    }
    return schema;
}

static tc_value *object_schema(const tc_field *fields) {
    tc_value *properties = tc_object();
    tc_value *required = tc_array();
    for (const tc_field *field = fields; field->name; field++) {
        if (tc_get(properties, field->name)) TC_MISUSE("two fields are named `", field->name, "`");
        tc_set(properties, field->name, field_schema(field));
        if (!field->optional && !field->fallback) tc_push(required, tc_string(field->name));
    }
    tc_value *schema = tc_set(schema_of_type("object"), "properties", properties);
    if (tc_length(required)) tc_set(schema, "required", required);
    return tc_set(schema, "additionalProperties", tc_bool(false));
}

static tc_value *range_schema(const tc_type *type) {
    tc_value *schema = schema_of_type("integer");
    tc_set(schema, "minimum", tc_integer(type->minimum));
    tc_set(schema, "maximum", tc_integer(type->maximum));
    return schema;
}

tc_value *tc_schema(const tc_type *type) {
    switch (type->shape) {
    case TC_SHAPE_STRING: return schema_of_type("string");
    case TC_SHAPE_INTEGER: return schema_of_type("integer");
    case TC_SHAPE_RANGE: return range_schema(type);
    case TC_SHAPE_NUMBER: return schema_of_type("number");
    case TC_SHAPE_BOOL: return schema_of_type("boolean");
    case TC_SHAPE_ENUM: return tc_set(schema_of_type("string"), "enum", tc_string_array(type->choices));
    case TC_SHAPE_ARRAY: return tc_set(schema_of_type("array"), "items", tc_schema(type->items));
    case TC_SHAPE_OBJECT: return object_schema(type->fields);
    case TC_SHAPE_SCHEMA: break;
    }
    tc_value *schema = tc_parse_declaration(type->schema);
    if (tc_kind_of(schema) != TC_KIND_OBJECT) TC_MISUSE("the schema `", type->schema, "` is not an object");
    return schema;
}
