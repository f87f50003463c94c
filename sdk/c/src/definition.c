// From the author's tables to a manifest and MCP tool definitions.

#include "internal.h"

static void set_text_unless_empty(tc_value *object, const char *key, const char *text) {
    if (text && *text) tc_set(object, key, tc_string(text));
}

static void set_unless_empty(tc_value *object, const char *key, tc_value *container) {
    if (tc_length(container)) tc_set(object, key, container);
}

// The schema of a type that has to be an object. An error calls the type `label`.
static tc_value *object_schema(const tc_type *type, const char *label) {
    if (type->shape != TC_SHAPE_OBJECT && type->shape != TC_SHAPE_SCHEMA) {
        TC_MISUSE(label, " must be a TC_OBJECT or a TC_SCHEMA");
    }
    return tc_schema(type);
}

tc_value *tc_manifest(void) {
    const tc_plugin *plugin = &tc_this_plugin;
    tc_value *manifest = tc_object();
    set_text_unless_empty(manifest, "name", plugin->name);
    set_text_unless_empty(manifest, "version", plugin->version);
    set_text_unless_empty(manifest, "description", plugin->description);
    if (plugin->config) tc_set(manifest, "configSchema", object_schema(plugin->config, "the plugin's `config`"));
    if (plugin->requests) tc_set(manifest, "requests", tc_parse_declaration(plugin->requests));
    return manifest;
}

static tc_value *annotations_json(unsigned hints) {
    static const struct {
        unsigned hint;
        const char *key;
    } hint_keys[] = {
        {TC_READ_ONLY, "readOnlyHint"},
        {TC_DESTRUCTIVE, "destructiveHint"},
        {TC_IDEMPOTENT, "idempotentHint"},
        {TC_OPEN_WORLD, "openWorldHint"},
    };
    tc_value *object = tc_object();
    for (size_t i = 0; i < TC_COUNT_OF(hint_keys); i++) {
        bool is_given = (hints & hint_keys[i].hint) != 0;
        bool is_denied = (hints & TC_NOT(hint_keys[i].hint)) != 0;
        if (is_given || is_denied) tc_set(object, hint_keys[i].key, tc_bool(is_given));
    }
    return object;
}

static tc_value *example_json(const tc_example *example) {
    tc_value *object = tc_object();
    tc_value *result = example->result ? tc_parse_declaration(example->result) : NULL;
    set_text_unless_empty(object, "title", example->title);
    set_text_unless_empty(object, "description", example->description);
    tc_set(object, "args", example->args ? tc_parse_declaration(example->args) : tc_object());
    if (result) {
        set_text_unless_empty(object, "resultHint", tc_write(result));
        tc_set(object, "result", result);
    } else {
        set_text_unless_empty(object, "resultHint", example->hint);
    }
    return object;
}

// TC_EXAMPLES ends its list with an empty example.
static bool is_end_of_examples(const tc_example *example) {
    return !example->title && !example->args && !example->result;
}

static tc_value *examples_json(const tc_example *examples) {
    tc_value *array = tc_array();
    if (!examples) return array;
    for (const tc_example *example = examples; !is_end_of_examples(example); example++) {
        tc_push(array, example_json(example));
    }
    return array;
}

const tc_type *tc_input_of(const tc_tool *tool) {
    static const tc_field no_fields[] = {{0}};
    static const tc_type no_arguments = {.shape = TC_SHAPE_OBJECT, .fields = no_fields};
    return tool->input ? tool->input : &no_arguments;
}

tc_value *tc_definition(const tc_tool *tool) {
    if (!tool->name) TC_MISUSE("a tool has no `name`");
    if (!tool->run) TC_MISUSE("the tool `", tool->name, "` has no `run`");
    if (tc_find_tool(tool->name) != tool) TC_MISUSE("two tools are named `", tool->name, "`");

    tc_value *meta = tc_object();
    set_unless_empty(meta, "toolcrib/tags", tc_string_array(tool->tags));
    set_text_unless_empty(meta, "toolcrib/notes", tool->notes);
    set_unless_empty(meta, "toolcrib/examples", examples_json(tool->examples));

    tc_value *definition = tc_object();
    set_text_unless_empty(definition, "name", tool->name);
    set_text_unless_empty(definition, "title", tool->title);
    set_text_unless_empty(definition, "description", tool->description);
    const char *input_label = tc_concat("the `input` of `", tool->name, "`");
    tc_set(definition, "inputSchema", object_schema(tc_input_of(tool), input_label));
    if (tool->output) set_unless_empty(definition, "outputSchema", tc_schema(tool->output));
    set_unless_empty(definition, "annotations", annotations_json(tool->hints));
    set_unless_empty(definition, "_meta", meta);
    return definition;
}
