#include <toolcrib.h>

static tc_value *greet(tc_value *args) {
    return tc_string(tc_concat("Hello, ", tc_get_string(args, "name"), "!"));
}

static const tc_tool tools[] = {
    {
        .name = "greet",
        .description = "Greets someone by name.",
        .run = greet,
        .input = TC_OBJECT(TC_FIELD("name", TC_STRING, "Who to greet.")),
        .output = TC_STRING,
        .hints = TC_READ_ONLY,
        .examples = TC_EXAMPLES(
            {.title = "Greet Ada", .args = TC_JSON({"name": "Ada"}), .result = TC_JSON("Hello, Ada!")}),
    },
};

TC_PLUGIN(tools, .name = "{{name}}", .version = "0.1.0", .description = "Greets people");
