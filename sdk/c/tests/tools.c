// Declaring tools, and calling them through the native host.

#include <math.h>
#include <stdlib.h>

#include "../src/internal.h"
#include "check.h"

static tc_value *echo(tc_value *args) {
    return args;
}

static tc_value *talk(tc_value *args) {
    (void)args;
    tc_log(TC_WARN, "careful");
    tc_progress(1, 2, NULL);
    tc_progress(1.5, TC_UNKNOWN, "nearly");
    tc_partial(tc_get_string(tc_config(), "word"));
    return NULL;
}

static tc_value *refuse(tc_value *args) {
    return tc_error_with("rate_limited", "slow down", args);
}

static tc_value *divide(tc_value *args) {
    tc_value *ratios = tc_push(tc_array(), tc_number(tc_get_number(args, "a") / tc_get_number(args, "b")));
    return tc_set(tc_object(), "ratios", ratios);
}

static bool should_answer_wrongly;

static tc_value *answer(tc_value *args) {
    (void)args;
    tc_value *result = tc_object();
    tc_set(result, "b", tc_integer(should_answer_wrongly ? 43 : 42));
    tc_set(result, "a", tc_bool(true));
    return result;
}

static const tc_tool tools[] = {
    {
        .name = "echo",
        .run = echo,
        .input = TC_OBJECT(
            TC_FIELD("id", TC_INTEGER, "Which."),
            TC_FIELD("size", TC_RANGE(-1, 9), "", .fallback = TC_JSON(2)),
            TC_FIELD("side", TC_ENUM("left", "right"), "", .optional = true),
            TC_FIELD("extra", TC_ANY, "", .optional = true),
            TC_FIELD("points", TC_ARRAY(TC_OBJECT(
                TC_FIELD("x", TC_NUMBER, ""),
                TC_FIELD("shown", TC_BOOL, "", .fallback = TC_JSON(true)))), "", .optional = true)),
    },
    {.name = "divide", .run = divide, .input = TC_OBJECT(TC_FIELD("a", TC_NUMBER, ""), TC_FIELD("b", TC_NUMBER, ""))},
    {.name = "talk", .run = talk},
    {.name = "refuse", .run = refuse, .input = TC_SCHEMA({"type": "object", "minProperties": 1})},
    {
        .name = "answer",
        .title = "The answer",
        .description = "Answers.",
        .notes = "Ask once.",
        .run = answer,
        .output = TC_SCHEMA({"type": "object"}),
        .hints = TC_READ_ONLY | TC_NOT(TC_DESTRUCTIVE | TC_OPEN_WORLD),
        .tags = TC_TAGS("a", "b"),
        .examples = TC_EXAMPLES(
            {.title = "Exactly", .result = TC_JSON({"a": true, "b": 42.0})},
            {.title = "Roughly", .description = "In words.", .args = TC_JSON({}), .hint = "An object."}),
    },
};

TC_PLUGIN(tools, .name = "tests", .version = "1.0.0", .requests = TC_JSON({"env": ["TZ"]}),
          .config = TC_OBJECT(TC_FIELD("word", TC_STRING, "", .fallback = TC_JSON("hi"))));

static void types_become_a_schema(void) {
    CHECK_JSON(tc_get(tc_test_definition("echo"), "inputSchema"), {
        "type": "object",
        "properties": {
            "id": {"type": "integer", "description": "Which."},
            "size": {"type": "integer", "minimum": -1, "maximum": 9, "default": 2},
            "side": {"type": "string", "enum": ["left", "right"]},
            "extra": {},
            "points": {"type": "array", "items": {
                "type": "object",
                "properties": {"x": {"type": "number"}, "shown": {"type": "boolean", "default": true}},
                "required": ["x"],
                "additionalProperties": false
            }}
        },
        "required": ["id"],
        "additionalProperties": false
    });
    CHECK_JSON(tc_test_definition("refuse"), {"name": "refuse", "inputSchema": {"type": "object", "minProperties": 1}});
}

static void a_definition_holds_all_that_was_declared(void) {
    CHECK_JSON(tc_test_definition("answer"), {
        "name": "answer",
        "title": "The answer",
        "description": "Answers.",
        "inputSchema": {"type": "object", "properties": {}, "additionalProperties": false},
        "outputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": true, "destructiveHint": false, "openWorldHint": false},
        "_meta": {
            "toolcrib/tags": ["a", "b"],
            "toolcrib/notes": "Ask once.",
            "toolcrib/examples": [
                {"title": "Exactly", "args": {}, "resultHint": "{\"a\":true,\"b\":42.0}",
                 "result": {"a": true, "b": 42.0}},
                {"title": "Roughly", "description": "In words.", "args": {}, "resultHint": "An object."}
            ]
        }
    });
    CHECK_JSON(tc_test_manifest(), {
        "name": "tests",
        "version": "1.0.0",
        "configSchema": {
            "type": "object",
            "properties": {"word": {"type": "string", "default": "hi"}},
            "additionalProperties": false
        },
        "requests": {"env": ["TZ"]}
    });
}

static void a_faulty_declaration_stops_the_listing(void) {
    CHECK_STOPS(tc_definition(&(tc_tool){.name = "idle"}), "the tool `idle` has no `run`");
    CHECK_STOPS(tc_definition(&(tc_tool){.name = "echo", .run = echo}), "two tools are named `echo`");
    CHECK_STOPS(tc_schema(TC_SCHEMA({type: 1})), "in the declaration `{type: 1}`, the JSON is not valid at byte 1");
    CHECK_STOPS(tc_schema(TC_OBJECT(TC_FIELD("n", TC_BOOL, "", .fallback = "1"))), "`n` must be true or false");
    CHECK_STOPS(tc_schema(TC_OBJECT(TC_FIELD("n", TC_ANY, ""), TC_FIELD("n", TC_ANY, ""))), "two fields are named `n`");
}

static void defaults_are_filled_in_at_any_depth(void) {
    CHECK_JSON(tc_test_call("echo", TC_JSON({"id": 3.0, "points": [{"x": 0.5}]})),
               {"id": 3.0, "points": [{"x": 0.5, "shown": true}], "size": 2});
}

static void arguments_that_do_not_fit_never_reach_the_tool(void) {
    static const struct text_case cases[] = {
        {"{", "the JSON is not valid at byte 1"},
        {"[]", "`args` must be an object"},
        {"{}", "`args.id` is missing"},
        {TC_JSON({"id": 9223372036854775808}), "`args.id` must be a 64-bit integer"},
        {TC_JSON({"id": 1, "size": 10}), "`args.size` must be an integer from -1 to 9"},
        {TC_JSON({"id": 1, "side": 0}), "`args.side` must be one of [\"left\",\"right\"]"},
        {TC_JSON({"id": 1, "points": [{"x": 1}, {"x": "1"}]}), "`args.points[1].x` must be a number"},
        {TC_JSON({"id": 1, "points": [{"x": 1e400}]}), "`args.points[0].x` is too large for a double"},
        {TC_JSON({"id": 1, "di": 1}), "`args.di` is not a known field"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        tc_value *error = tc_test_call("echo", cases[i].input);
        CHECK_TEXT(tc_error_code(error), "validation_input");
        CHECK_TEXT(tc_error_message(error), tc_concat("the arguments are not valid: ", cases[i].expected));
    }
}

static void numbers_that_are_passed_on_keep_their_digits(void) {
    const char *args = "{\"id\":1,\"size\":2,\"extra\":[20000000000000000001,0.1234567890123456789012,1e400,1.50]}";
    CHECK_TEXT(tc_write(tc_test_call("echo", args)), args);
}

static tc_value *echo_number(const char *number) {
    return tc_test_call("echo", tc_concat("{\"id\":1,\"points\":[{\"x\":", number, "}]}"));
}

static void a_number_field_takes_what_a_double_holds(void) {
    static const char *const numbers[] = {
        "0.1", "1.50", "0.10000000000000001", "1e300", "9007199254740992", "100000000000000000000", "-0.0", "0e999",
        "1.5000000000000000000", "5e-324", "5.684341886080802e-14",
    };
    for (size_t i = 0; i < COUNT(numbers); i++) CHECK(tc_kind_of(echo_number(numbers[i])) == TC_KIND_OBJECT);
}

static void a_number_field_refuses_what_it_would_round(void) {
    static const char *const numbers[] = {
        "20000000000000000001", "9007199254740993", "-9007199254740993.0", "12345678901234567.89", "1e-400", "3e-324",
        "1152921504606846976", "0.10000000000000002001", "0.30000000000000001",
    };
    for (size_t i = 0; i < COUNT(numbers); i++) {
        tc_value *error = echo_number(numbers[i]);
        CHECK_TEXT(tc_error_code(error), "validation_input");
        CHECK_TEXT(tc_error_message(error),
                   "the arguments are not valid: `args.points[0].x` has more digits than a double holds");
    }
}

static void a_number_is_too_large_for_a_double_just_when_it_would_be_infinite(void) {
    static const char *const numbers[] = {
        "0", "0e999", "0.000e999", "1e-400", "1e308", "1e309", "-1e309", "0.01e310", "0.02e310", "17.9e307", "18e307",
        "1.7976931348623157e308", "1.7976931348623158e308", "1.7976931348623159e308", "1e99999999999999999999",
    };
    for (size_t i = 0; i < COUNT(numbers); i++) {
        CHECK(tc_overflows_double(tc_parse(numbers[i])) == (isinf(strtod(numbers[i], NULL)) != 0));
    }
}

static void a_result_that_json_lacks_fails_with_its_path(void) {
    tc_value *error = tc_test_call("divide", TC_JSON({"a": 1, "b": 0}));
    CHECK_TEXT(tc_error_code(error), "execution_failed");
    CHECK_TEXT(tc_error_message(error), "`result.ratios[0]` is Infinity, which JSON does not have");
}

static void an_error_keeps_its_code_and_details(void) {
    CHECK_JSON(tc_test_call("refuse", TC_JSON({"wait": 5})),
               {"code": "rate_limited", "message": "slow down", "details": {"wait": 5}});
    CHECK_TEXT(tc_error_message(tc_test_call("nope", "{}")), "this plugin has no tool `nope`");
}

static void the_host_hears_each_call_by_itself(void) {
    CHECK_JSON(tc_test_call("talk", "{}"), null);
    CHECK_JSON(tc_test_events(), [
        {"level": "warn", "message": "careful"},
        {"done": 1, "total": 2},
        {"done": 1.5, "message": "nearly"},
        {"partial": "hi"}
    ]);
    tc_test_set_config(TC_JSON({"word": "bye"}));
    tc_test_call("talk", "{}");
    CHECK_JSON(tc_at(tc_test_events(), 3), {"partial": "bye"});
    tc_test_set_config(TC_JSON({"word": 1}));
    CHECK_STOPS(tc_test_call("talk", "{}"), "the plugin's config is not valid: `config.word` must be a string");
    tc_test_set_config("{}");
}

static void each_call_reuses_the_memory_of_the_last(void) {
    uintptr_t first = (uintptr_t)tc_test_call("answer", "{}");
    for (int i = 0; i < 1000; i++) tc_alloc(i, 100);
    CHECK((uintptr_t)tc_test_call("answer", tc_write(tc_object())) == first);
}

static void an_example_that_is_not_true_is_found_out(void) {
    CHECK(tc_test_examples());
    should_answer_wrongly = true;
    CHECK_STOPS(TC_ASSERT(tc_test_examples(), ""), "it gave {\"b\":43,\"a\":true}");
    should_answer_wrongly = false;
}

void test_tools(void) {
    types_become_a_schema();
    a_definition_holds_all_that_was_declared();
    a_faulty_declaration_stops_the_listing();
    defaults_are_filled_in_at_any_depth();
    arguments_that_do_not_fit_never_reach_the_tool();
    numbers_that_are_passed_on_keep_their_digits();
    a_number_field_takes_what_a_double_holds();
    a_number_field_refuses_what_it_would_round();
    a_number_is_too_large_for_a_double_just_when_it_would_be_infinite();
    a_result_that_json_lacks_fails_with_its_path();
    an_error_keeps_its_code_and_details();
    the_host_hears_each_call_by_itself();
    each_call_reuses_the_memory_of_the_last();
    an_example_that_is_not_true_is_found_out();
}
