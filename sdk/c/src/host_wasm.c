// The world `tool-provider-plugin`, in the component model's canonical ABI.

#include "internal.h"

#ifdef __wasm__

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wasi/api.h>

#define IMPORT(interface, name) __attribute__((import_module("toolcrib:plugin/" interface "@0.1.0"), import_name(name)))
#define EXPORT(interface, name) __attribute__((export_name("toolcrib:plugin/" interface "@0.1.0#" name)))
#define POST_RETURN(interface, name) \
    __attribute__((export_name("cabi_post_toolcrib:plugin/" interface "@0.1.0#" name)))

// WIT's values as they lie in memory.

struct string {
    char *bytes;
    size_t size;
};

struct string_list {
    struct string *items;
    size_t length;
};

struct call_result {
    bool is_error;
    union {
        struct string json;
        struct {
            struct string code;
            struct string message;
            bool has_details;
            struct string details;
        } error;
    };
};

_Static_assert(sizeof(struct call_result) == 32, "the layout of result<json, error>");

// Passing strings

__attribute__((export_name("cabi_realloc")))
void *cabi_realloc(void *old, size_t old_size, size_t alignment, size_t size) {
    // The host hands over nothing but strings. Whatever is aligned is the WASI adapter's stack or state, which must
    // outlive the call.
    if (alignment != 1) {
        void *adapter_memory = realloc(old, size);
        if (!adapter_memory) __builtin_trap();
        return adapter_memory;
    }
    // The extra byte is for the zero that `from_host` puts at the end.
    void *string = tc_arena_alloc(size + 1);
    if (old_size > 0) memcpy(string, old, old_size < size ? old_size : size);
    return string;
}

// Makes a C string of a string from the host, in place. `cabi_realloc` left room for the zero.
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
    bool has_total = total >= 0;
    bool has_message = message != NULL;
    struct string line = {0};
    if (has_message) line = text_for_host(message);
    tc_import_report(done, has_total, total, has_message, line.bytes, line.size);
}

void tc_partial(const char *text) {
    struct string piece = text_for_host(text);
    tc_import_partial(piece.bytes, piece.size);
}

// Stopping

enum { STDERR_DESCRIPTOR = 2 };

static void write_to_stderr(struct string text) {
    size_t done = 0;
    while (done < text.size) {
        __wasi_ciovec_t rest = {(const uint8_t *)text.bytes + done, text.size - done};
        __wasi_size_t written = 0;
        __wasi_errno_t error = __wasi_fd_write(STDERR_DESCRIPTOR, &rest, 1, &written);
        if (error != 0 || written == 0) return;
        done += written;
    }
}

// C cannot unwind here, so the call ends in a trap, which the host explains to the caller with the end of stderr.
void tc_panic(const char *file, int line, const char *message) {
    // Reporting takes memory, and may itself run out.
    static bool is_reporting;
    if (is_reporting) __builtin_trap();
    is_reporting = true;

    fflush(NULL);
    if (file) {
        tc_log(TC_ERROR, tc_concat(file, ":", tc_integer(line)->text, ": ", message));
    } else {
        tc_log(TC_ERROR, message);
    }
    write_to_stderr(text_for_host(message));
    __builtin_trap();
}

void tc_assert_fail(const char *condition, const char *file, int line, const char *function) {
    (void)function;
    tc_panic(file, line, tc_concat("assertion failed: ", condition));
}

// Exports. The host copies a result out and then calls the export's POST_RETURN function, which frees the memory.

EXPORT("manifest", "get") struct string *tc_export_manifest(void) {
    static struct string manifest;
    manifest = json_for_host("", tc_manifest(), "");
    return &manifest;
}

EXPORT("tool-provider", "list-tools") struct string_list *tc_export_list_tools(void) {
    static struct string_list tools;
    tools.length = tc_this_plugin.tool_count;
    tools.items = tc_alloc(tools.length, sizeof *tools.items);
    for (size_t i = 0; i < tools.length; i++) {
        tools.items[i] = json_for_host("", tc_definition(&tc_this_plugin.tools[i]), "");
    }
    return &tools;
}

EXPORT("tool-provider", "call-tool")
struct call_result *tc_export_call_tool(char *name, size_t name_size, char *args, size_t args_size) {
    static struct call_result outcome;
    const char *tool_name = from_host((struct string){name, name_size});
    const char *args_json = from_host((struct string){args, args_size});
    tc_value *result = tc_call(tool_name, args_json);
    // A plugin never exits, so nothing else would write out what it printed.
    fflush(NULL);

    outcome.is_error = result->kind == TC_KIND_ERROR;
    if (outcome.is_error) {
        tc_value *details = tc_error_details(result);
        outcome.error.code = text_for_host(tc_error_code(result));
        outcome.error.message = text_for_host(tc_error_message(result));
        outcome.error.has_details = details != NULL;
        if (details) outcome.error.details = json_for_host("", details, "");
    } else {
        outcome.json = json_for_host("{\"structuredContent\":", result, "}");
    }
    return &outcome;
}

POST_RETURN("manifest", "get") void tc_after_manifest(struct string *manifest) {
    (void)manifest;
    tc_end_call();
}

POST_RETURN("tool-provider", "list-tools") void tc_after_list_tools(struct string_list *tools) {
    (void)tools;
    tc_end_call();
}

POST_RETURN("tool-provider", "call-tool") void tc_after_call_tool(struct call_result *outcome) {
    (void)outcome;
    tc_end_call();
}

#endif
