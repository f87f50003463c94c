// The world `tool-provider-plugin`, in the component model's canonical ABI.

#include "internal.h"

#ifdef __wasm__

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wasi/api.h>

#define IMPORT(interface, name) __attribute__((import_module("toolcrib:plugin/" interface "@0.1.0"), import_name(name)))
#define EXPORT(interface, name) __attribute__((export_name("toolcrib:plugin/" interface "@0.1.0#" name)))
#define AFTER(interface, name) __attribute__((export_name("cabi_post_toolcrib:plugin/" interface "@0.1.0#" name)))

// WIT's values as they lie in memory.

struct string {
    char *bytes;
    size_t size;
};

struct strings {
    struct string *items;
    size_t length;
};

struct outcome {
    bool is_error;
    union {
        struct string json;
        struct {
            struct string code, message;
            bool has_details;
            struct string details;
        } error;
    };
};

_Static_assert(sizeof(struct outcome) == 32, "the layout of result<json, error>");

// Passing strings

__attribute__((export_name("cabi_realloc")))
void *cabi_realloc(void *old, size_t old_size, size_t alignment, size_t size) {
    // The host hands over nothing but strings. Whatever is aligned is the WASI adapter's stack or state, which must
    // outlive the call.
    void *room = alignment == 1 ? tc_arena_take(size + 1) : realloc(old, size);
    if (!room) __builtin_trap();
    if (alignment == 1 && old_size) memcpy(room, old, old_size < size ? old_size : size);
    return room;
}

// `cabi_realloc` left room for the zero.
static const char *from_host(struct string string) {
    if (!string.size) return "";
    string.bytes[string.size] = '\0';
    return string.bytes;
}

static struct string text_for_host(const char *text) {
    tc_buffer strict = tc_utf8_strict(text);
    return (struct string){strict.bytes, strict.size};
}

static struct string json_for_host(const char *before, const tc_value *value, const char *after) {
    tc_buffer json = {0};
    tc_buffer_add_text(&json, before);
    tc_buffer_add_json(&json, value);
    tc_buffer_add_text(&json, after);
    return (struct string){json.bytes, json.size};
}

// Imports

IMPORT("log", "write") void tc_import_log(tc_level level, const char *message, size_t size);
IMPORT("config", "get") void tc_import_config(struct string *config);
IMPORT("progress", "partial") void tc_import_partial(const char *text, size_t size);
IMPORT("progress", "report")
void tc_import_report(double done, bool has_total, double total, bool has_message, const char *message, size_t size);

const char *tc_host_config(void) {
    struct string config;
    tc_import_config(&config);
    return from_host(config);
}

void tc_log(tc_level level, const char *message) {
    struct string line = text_for_host(message);
    tc_import_log(level, line.bytes, line.size);
}

void tc_progress(double done, double total, const char *message) {
    struct string line = message ? text_for_host(message) : (struct string){0};
    tc_import_report(done, total >= 0, total, message, line.bytes, line.size);
}

void tc_partial(const char *text) {
    struct string piece = text_for_host(text);
    tc_import_partial(piece.bytes, piece.size);
}

// Stopping

// C cannot unwind here, so the call ends in a trap, which the host explains to the caller with the end of stderr.
void tc_panic(const char *file, int line, const char *message) {
    // Reporting takes memory, and may itself run out.
    static bool is_reporting;
    if (is_reporting) __builtin_trap();
    is_reporting = true;

    fflush(NULL);
    tc_log(TC_ERROR, file ? tc_concat(file, ":", tc_integer(line)->text, ": ", message) : message);
    struct string words = text_for_host(message);
    for (__wasi_size_t done = 0, size = 0; done < words.size; done += size) {
        __wasi_ciovec_t rest = {(const uint8_t *)words.bytes + done, words.size - done};
        if (__wasi_fd_write(2, &rest, 1, &size) != 0 || !size) break;
    }
    __builtin_trap();
}

void tc_assert_fail(const char *condition, const char *file, int line, const char *function) {
    (void)function;
    tc_panic(file, line, tc_concat("assertion failed: ", condition));
}

// Exports. The host copies a result out and then calls the function AFTER it, so that is when memory is freed.

EXPORT("manifest", "get") struct string *tc_export_manifest(void) {
    static struct string manifest;
    manifest = json_for_host("", tc_manifest(), "");
    return &manifest;
}

EXPORT("tool-provider", "list-tools") struct strings *tc_export_list_tools(void) {
    static struct strings tools;
    tools.length = tc_this_plugin.tool_count;
    tools.items = tc_alloc(tools.length, sizeof *tools.items);
    for (size_t i = 0; i < tools.length; i++) {
        tools.items[i] = json_for_host("", tc_definition(&tc_this_plugin.tools[i]), "");
    }
    return &tools;
}

EXPORT("tool-provider", "call-tool")
struct outcome *tc_export_call_tool(char *name, size_t name_size, char *args, size_t args_size) {
    static struct outcome outcome;
    tc_value *result =
        tc_call(from_host((struct string){name, name_size}), from_host((struct string){args, args_size}));
    // A plugin never exits, so nothing else would write out what it printed.
    fflush(NULL);

    outcome.is_error = result->kind == TC_KIND_ERROR;
    if (outcome.is_error) {
        tc_value *details = tc_error_details(result);
        outcome.error.code = text_for_host(tc_error_code(result));
        outcome.error.message = text_for_host(tc_error_message(result));
        outcome.error.has_details = details;
        if (details) outcome.error.details = json_for_host("", details, "");
    } else {
        outcome.json = json_for_host("{\"structuredContent\":", result, "}");
    }
    return &outcome;
}

AFTER("manifest", "get") void tc_after_manifest(struct string *manifest) {
    (void)manifest;
    tc_end_call();
}

AFTER("tool-provider", "list-tools") void tc_after_list_tools(struct strings *tools) {
    (void)tools;
    tc_end_call();
}

AFTER("tool-provider", "call-tool") void tc_after_call_tool(struct outcome *outcome) {
    (void)outcome;
    tc_end_call();
}

#endif
