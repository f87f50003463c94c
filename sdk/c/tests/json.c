// The reader, the writer and values, case by case.

#include <math.h>
#include <string.h>

#include "check.h"

#define REPLACED "\xEF\xBF\xBD"

static void json_is_read_and_written_back(void) {
    static const struct text_case cases[] = {
        {" {\"b\" : [ 1 ,true,\tnull ] ,\r\n\"a\":{ } } ", "{\"b\":[1,true,null],\"a\":{}}"},
        {"[18446744073709551616,-0,1.50E+3]", "[18446744073709551616,-0,1.50E+3]"},
        {"\"\\\"\\\\\\/\\b\\f\\n\\r\\t\"", "\"\\\"\\\\/\\b\\f\\n\\r\\t\""},
        {"\"\\u0041\\u00e9\\u20AC\\ud83d\\uDE00\"", "\"Aé€😀\""},
        {"{\"a\\u0000b\":\"\\u0000\\u001F\"}", "{\"a\\u0000b\":\"\\u0000\\u001f\"}"},
        {"\"\\ud83d\"", "\"" REPLACED "\""},
        {"\"\\ude00\\ud83d\\u0041\"", "\"" REPLACED REPLACED "A\""},
        {"\"\\ud83d\\ud83d\\ude00\"", "\"" REPLACED "😀\""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) CHECK_TEXT(tc_write(tc_parse(cases[i].input)), cases[i].expected);
}

static void what_is_not_json_is_an_error(void) {
    static const char *const cases[] = {
        "", " ", "nul", "True", "1 2", "01", "-", "+1", "1.", ".5", "1e", "1e+", "0x1", "NaN", "'a'",
        "[", "[1", "[1,]", "[,1]", "[1 2]", "[}", "{", "{1:2}", "{\"a\"}", "{\"a\":}", "{\"a\":1,}",
        "\"", "\"a", "\"\\", "\"\\x\"", "\"\\u12\"", "\"\\u12G4\"", "\"\\ud83d\\u", "\"\n\"",
    };
    for (size_t i = 0; i < COUNT(cases); i++) CHECK_TEXT(tc_error_code(tc_parse(cases[i])), "execution_failed");
    CHECK_TEXT(tc_error_message(tc_parse("[1, x]")), "the JSON is not valid at byte 4");
}

static const char *nested(size_t depth) {
    char *json = tc_alloc(2 * depth + 1, 1);
    memset(json, '[', depth);
    memset(json + depth, ']', depth);
    return json;
}

static void depth_is_bounded(void) {
    CHECK_TEXT(tc_write(tc_parse(nested(TC_MAX_DEPTH))), nested(TC_MAX_DEPTH));
    CHECK_TEXT(tc_error_message(tc_parse(nested(TC_MAX_DEPTH + 1))), "the JSON nests too deeply at byte 129");
    CHECK(tc_kind_of(tc_parse(nested(1000000))) == TC_KIND_ERROR);
    tc_value *loop = tc_array();
    CHECK_STOPS(tc_write(tc_push(loop, loop)), "contains itself");
}

static void integers_are_exact_however_they_are_spelled(void) {
    static const struct {
        const char *json;
        int64_t integer;
    } cases[] = {
        {"3.0", 3}, {"-0.0", 0}, {"3e2", 300}, {"1200E-2", 12}, {"0.05e+2", 5}, {"0e99999999999999999999", 0},
        {"9007199254740993.0", 9007199254740993}, {"9223372036854775807", INT64_MAX},
        {"-9223372036854775808", INT64_MIN}, {"-9.223372036854775808e18", INT64_MIN},
    };
    for (size_t i = 0; i < COUNT(cases); i++) CHECK(tc_as_integer(tc_parse(cases[i].json)) == cases[i].integer);

    static const char *const others[] = {
        "3.5", "1e-1", "1.00000000000000001", "9223372036854775808", "-9223372036854775809", "1e19",
        "1e99999999999999999999", "1e-99999999999999999999", "\"3\"", "null",
    };
    for (size_t i = 0; i < COUNT(others); i++) CHECK(!tc_is_integer(tc_parse(others[i])));
    CHECK_JSON(tc_integer(INT64_MIN), -9223372036854775808);
}

static void numbers_are_short_and_always_json(void) {
    CHECK_JSON(tc_number(0.1), 0.1);
    CHECK_JSON(tc_number(0.1 + 0.2), 0.30000000000000004);
    CHECK_STOPS(tc_write(tc_number(NAN)), "`value` is NaN, which JSON does not have");
    CHECK_STOPS(tc_write(tc_push(tc_array(), tc_number(-INFINITY))), "`value[0]` is -Infinity");
    CHECK(!tc_is_integer(tc_number(NAN)) && isinf(tc_as_number(tc_number(INFINITY))));
    CHECK_STOPS(tc_as_number(tc_parse("1e400")), "a value was read as a double, but is not one");
}

static void bytes_that_are_not_utf8_are_replaced(void) {
    static const struct text_case cases[] = {
        {"a\xFFz", "\"a" REPLACED "z\""},
        {"cut \xE2\x82", "\"cut " REPLACED REPLACED "\""},
        {"overlong \xC1\x81", "\"overlong " REPLACED REPLACED "\""},
        {"surrogate \xED\xA0\x80", "\"surrogate " REPLACED REPLACED REPLACED "\""},
        {"too high \xF4\x90\x80\x80", "\"too high " REPLACED REPLACED REPLACED REPLACED "\""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) CHECK_TEXT(tc_write(tc_string(cases[i].input)), cases[i].expected);
}

static void objects_keep_their_order_and_copy_their_strings(void) {
    char text[] = "z";
    tc_value *object = tc_set(tc_object(), text, tc_null());
    tc_set(object, "a", tc_string(text));
    tc_set(object, "z", tc_push(tc_array(), NULL));
    text[0] = '?';
    CHECK_JSON(object, {"z": [null], "a": "z"});
    CHECK_TEXT(tc_key_at(object, 1), "a");
    CHECK(!tc_at(object, 2) && !tc_key_at(object, 2) && !tc_get(object, "b") && !tc_get(NULL, "a"));
    CHECK(tc_get_integer(tc_parse(TC_JSON({"a": 1, "a": 2})), "a") == 2);
}

static void text_is_joined_and_formatted(void) {
    CHECK_TEXT(tc_concat("a", NULL, "", "b"), "ab");
    CHECK_TEXT(tc_join(NULL, 0, ", "), "");
    CHECK_TEXT(tc_format("%s %03d", "agent", 7), "agent 007");
}

static void a_misuse_stops_the_call_and_says_what_it_was(void) {
    CHECK_STOPS(tc_get_string(tc_object(), "nmae"), "`nmae` was read as a string, but is absent");
    CHECK_STOPS(tc_as_integer(tc_number(0.5)), "a value was read as a 64-bit integer, but is not one");
    CHECK_STOPS(tc_push(tc_object(), NULL), "tc_push needs an array");
    CHECK_STOPS(tc_push(tc_array(), tc_error("boom")), "an error was put into a value: boom");
    CHECK_STOPS(tc_error_with("timeout", "late", tc_array()), "must be an object");
    CHECK_STOPS(tc_alloc(SIZE_MAX / 2, 4), "out of memory");
    CHECK_STOPS(TC_ASSERT(false, "boom"), tc_format("%s:%d: boom", __FILE__, __LINE__));
}

void test_json(void) {
    json_is_read_and_written_back();
    what_is_not_json_is_an_error();
    depth_is_bounded();
    integers_are_exact_however_they_are_spelled();
    numbers_are_short_and_always_json();
    bytes_that_are_not_utf8_are_replaced();
    objects_keep_their_order_and_copy_their_strings();
    text_is_joined_and_formatted();
    a_misuse_stops_the_call_and_says_what_it_was();
}
