// Runs the tools' examples and checks their results, in a native test.

#include "internal.h"

#ifndef __wasm__

#include <stdio.h>
#include <string.h>

static bool are_equal_numbers(const tc_value *a, const tc_value *b) {
    if (strcmp(a->text, b->text) == 0) return true;
    // As doubles, two integers beyond 64 bits could be equal though their digits differ.
    bool are_integers = !strpbrk(a->text, ".eE") && !strpbrk(b->text, ".eE");
    if (are_integers || tc_overflows_double(a) || tc_overflows_double(b)) return false;
    return tc_as_number(a) == tc_as_number(b);
}

static bool are_equal(const tc_value *a, const tc_value *b) {
    if (!a || !b || a->kind != b->kind || tc_length(a) != tc_length(b)) return false;
    if (a->kind == TC_KIND_BOOL) return a->truth == b->truth;
    if (a->kind == TC_KIND_STRING) return strcmp(a->text, b->text) == 0;
    if (tc_is_integer(a) && tc_is_integer(b)) return tc_as_integer(a) == tc_as_integer(b);
    if (a->kind == TC_KIND_NUMBER) return are_equal_numbers(a, b);
    for (size_t i = 0; i < tc_length(a); i++) {
        const char *key = tc_key_at(a, i);
        const tc_value *counterpart = key ? tc_get(b, key) : tc_at(b, i);
        if (!are_equal(tc_at(a, i), counterpart)) return false;
    }
    return true;
}

// Runs an example, and says what is wrong with its result. Returns NULL if nothing is.
static const char *find_problem(const tc_tool *tool, const tc_example *example) {
    tc_value *result = tc_test_call(tool->name, example->args ? example->args : "{}");
    if (result->kind == TC_KIND_ERROR) return tc_error_message(result);
    if (example->result && !are_equal(result, tc_parse_declaration(example->result))) {
        return tc_concat("it gave ", tc_write(result), ", not ", example->result);
    }
    return tc_validate(tool->output, result, "result");
}

// Runs an example, prints how it went, and says whether it passed.
static bool test_example(const tc_tool *tool, const tc_example *example) {
    const char *title = example->title ? example->title : "an example";
    const char *problem = find_problem(tool, example);
    if (problem) {
        printf("FAILED %s: %s\n  %s\n", tool->name, title, problem);
        return false;
    }
    printf("ok %s: %s\n", tool->name, title);
    return true;
}

bool tc_test_examples(void) {
    // A declaration that would keep the plugin from loading stops the test too.
    tc_manifest();
    bool have_all_passed = true;
    for (size_t i = 0; i < tc_this_plugin.tool_count; i++) {
        const tc_tool *tool = &tc_this_plugin.tools[i];
        const tc_value *meta = tc_get(tc_definition(tool), "_meta");
        size_t example_count = tc_length(tc_get(meta, "toolcrib/examples"));
        for (size_t j = 0; j < example_count; j++) {
            if (!test_example(tool, &tool->examples[j])) have_all_passed = false;
        }
    }
    return have_all_passed;
}

#endif
