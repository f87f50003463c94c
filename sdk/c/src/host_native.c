// What stands in for the host in a native test.

#include "internal.h"

#ifndef __wasm__

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *config;
static tc_value *events;

// A copy that outlives the call.
static char *copy_to_heap(const char *text) {
    char *copy = malloc(strlen(text) + 1);
    if (!copy) tc_panic(NULL, 0, "out of memory");
    return strcpy(copy, text);
}

void tc_test_set_config(const char *json) {
    free(config);
    config = copy_to_heap(json);
}

const char *tc_host_config(void) {
    return config ? config : "{}";
}

tc_value *tc_test_events(void) {
    if (!events) events = tc_array();
    return events;
}

static tc_value *record_event(const char *key, tc_value *value) {
    tc_value *event = tc_set(tc_object(), key, value);
    tc_push(tc_test_events(), event);
    return event;
}

void tc_log(tc_level level, const char *message) {
    static const char *const names[] = {"debug", "info", "warn", "error"};
    tc_value *event = record_event("level", tc_string(names[level]));
    tc_set(event, "message", tc_string(message));
}

void tc_progress(double done, double total, const char *message) {
    tc_value *event = record_event("done", tc_number(done));
    if (total >= 0) tc_set(event, "total", tc_number(total));
    if (message) tc_set(event, "message", tc_string(message));
}

void tc_partial(const char *text) {
    record_event("partial", tc_string(text));
}

void tc_panic(const char *file, int line, const char *message) {
    fflush(stdout);
    if (file) fprintf(stderr, "%s:%d: ", file, line);
    fprintf(stderr, "%s\n", message ? message : "");
    abort();
}

tc_value *tc_test_call(const char *tool, const char *args) {
    // A test may have made these strings with the SDK, in the memory that is about to be freed.
    char *tool_copy = copy_to_heap(tool);
    char *args_copy = copy_to_heap(args);
    events = NULL;
    tc_end_call();
    tc_value *result = tc_call(tool_copy, args_copy);
    free(tool_copy);
    free(args_copy);
    return result;
}

tc_value *tc_test_definition(const char *name) {
    const tc_tool *tool = tc_find_tool(name);
    return tool ? tc_definition(tool) : NULL;
}

tc_value *tc_test_manifest(void) {
    return tc_manifest();
}

#endif
