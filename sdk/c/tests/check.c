#define _POSIX_C_SOURCE 200809L

#include "check.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int checks;
static int failures;
// The end of the pipe from which the last child's output is read.
static int child_output;

void check_text(const char *file, int line, const char *got, const char *expected) {
    checks++;
    if (got && strcmp(got, expected) == 0) return;
    failures++;
    printf("%s:%d: FAILED\n  expected: %s\n  got:      %s\n", file, line, expected, got ? got : "NULL");
}

void check_json(const char *file, int line, const tc_value *got, const char *expected) {
    check_text(file, line, tc_write(got), tc_write(tc_parse(expected)));
}

bool enter_child(void) {
    int pipe_ends[2];
    fflush(stdout);
    TC_ASSERT(pipe(pipe_ends) == 0, "no pipe");
    int read_end = pipe_ends[0];
    int write_end = pipe_ends[1];
    pid_t child = fork();
    TC_ASSERT(child >= 0, "no child process");
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(write_end, STDOUT_FILENO);
        dup2(write_end, STDERR_FILENO);
    }
    close(write_end);
    child_output = read_end;
    return child == 0;
}

void leave_child(void) {
    _exit(0);
}

void check_child(const char *file, int line, const char *words) {
    char output[4096] = {0};
    FILE *stream = fdopen(child_output, "r");
    size_t size = fread(output, 1, sizeof output - 1, stream);
    output[size] = '\0';
    fclose(stream);
    int status;
    bool has_aborted = wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
    const char *got = output;
    if (!has_aborted) {
        got = "no abort";
    } else if (strstr(output, words)) {
        got = words;
    }
    check_text(file, line, got, words);
}

int main(void) {
    test_json();
    test_properties();
    test_tools();
    printf("%d checks, %d failed\n", checks, failures);
    return failures != 0;
}
