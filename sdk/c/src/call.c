// One call of a tool.

#include <string.h>

#include "internal.h"

// The config, once the running call has asked for it.
static tc_value *config;

const tc_tool *tc_find_tool(const char *name) {
    for (size_t i = 0; i < tc_this_plugin.tool_count; i++) {
        const tc_tool *tool = &tc_this_plugin.tools[i];
        if (tool->name && strcmp(tool->name, name) == 0) return tool;
    }
    return NULL;
}

tc_value *tc_call(const char *name, const char *json) {
    const tc_tool *tool = tc_find_tool(name);
    if (!tool) return tc_error(tc_concat("this plugin has no tool `", name, "`"));

    // The host has checked the schema, but its integers have no bounds, and a native test has no host.
    tc_value *args = tc_parse(json);
    const char *problem = tc_validate(tc_input_of(tool), args, "args");
    if (problem) return tc_invalid_input(tc_concat("the arguments are not valid: ", problem));

    tc_value *result = tool->run(args);
    const char *result_name = tc_kind_of(result) == TC_KIND_ERROR ? "error" : "result";
    const char *non_finite = tc_find_non_finite(result, result_name);
    if (non_finite) return tc_error(non_finite);
    return result ? result : tc_null();
}

tc_value *tc_config(void) {
    if (!config) {
        config = tc_parse(tc_host_config());
        const char *problem = tc_validate(tc_this_plugin.config, config, "config");
        if (problem) tc_panic(NULL, 0, tc_concat("the plugin's config is not valid: ", problem));
    }
    return config;
}

void tc_end_call(void) {
    config = NULL;
    tc_arena_reset();
}
