// From the author's tables to a manifest and MCP tool definitions.

#include "internal.h"

static void set_text(tc_value *object, const char *key, const char *text) {
    if (text && *text) tc_set(object, key, tc_string(text));
}

static void set_unless_empty(tc_value *object, const char *key, tc_value *container) {
    if (tc_length(container)) tc_set(object, key, container);
}

static tc_value *object_schema(const tc_type *type, const char *what) {
    if (type->shape != TC_SHAPE_OBJECT && type->shape != TC_SHAPE_SCHEMA) {
        TC_MISUSE(what, " must be a TC_OBJECT or a TC_SCHEMA");
    }
    return tc_schema(type);
}

tc_value *tc_manifest(void) {
    const tc_plugin *plugin = &tc_this_plugin;
    tc_value *manifest = tc_object();
    set_text(manifest, "name", plugin->name);
    set_text(manifest, "version", plugin->version);
    set_text(manifest, "description", plugin->description);
    if (plugin->config) tc_set(manifest, "configSchema", object_schema(plugin->config, "the plugin's `config`"));
    if (plugin->requests) tc_set(manifest, "requests", tc_declared(plugin->requests));
    return manifest;
}

static tc_value *annotations(unsigned hints) {
    static const struct {
        unsigned hint;
        const char *key;
    } known[] = {
        {TC_READ_ONLY, "readOnlyHint"},
        {TC_DESTRUCTIVE, "destructiveHint"},
        {TC_IDEMPOTENT, "idempotentHint"},
        {TC_OPEN_WORLD, "openWorldHint"},
    };
    tc_value *object = tc_object();
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        unsigned hint = known[i].hint;
        if (hints & (hint | TC_NOT(hint))) tc_set(object, known[i].key, tc_bool(hints & hint));
    }
    return object;
}

static tc_value *examples(const tc_example *example) {
    tc_value *array = tc_array();
    for (; example && (example->title || example->args || example->result); example++) {
        tc_value *object = tc_object(), *result = example->result ? tc_declared(example->result) : NULL;
        set_text(object, "title", example->title);
        set_text(object, "description", example->description);
        tc_set(object, "args", example->args ? tc_declared(example->args) : tc_object());
        set_text(object, "resultHint", result ? tc_write(result) : example->hint);
        if (result) tc_set(object, "result", result);
        tc_push(array, object);
    }
    return array;
}

const tc_type *tc_input_of(const tc_tool *tool) {
    static const tc_field no_fields[] = {{0}};
    static const tc_type nothing = {.shape = TC_SHAPE_OBJECT, .fields = no_fields};
    return tool->input ? tool->input : &nothing;
}

tc_value *tc_definition(const tc_tool *tool) {
    if (!tool->name) TC_MISUSE("a tool has no `name`");
    if (!tool->run) TC_MISUSE("the tool `", tool->name, "` has no `run`");
    if (tc_find_tool(tool->name) != tool) TC_MISUSE("two tools are named `", tool->name, "`");

    tc_value *meta = tc_object();
    set_unless_empty(meta, "toolcrib/tags", tc_strings(tool->tags));
    set_text(meta, "toolcrib/notes", tool->notes);
    set_unless_empty(meta, "toolcrib/examples", examples(tool->examples));

    tc_value *definition = tc_object();
    set_text(definition, "name", tool->name);
    set_text(definition, "title", tool->title);
    set_text(definition, "description", tool->description);
    tc_set(definition, "inputSchema", object_schema(tc_input_of(tool), tc_concat("the `input` of `", tool->name, "`")));
    if (tool->output) set_unless_empty(definition, "outputSchema", tc_schema(tool->output));
    set_unless_empty(definition, "annotations", annotations(tool->hints));
    set_unless_empty(definition, "_meta", meta);
    return definition;
}
