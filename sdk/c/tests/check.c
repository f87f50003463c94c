#define _POSIX_C_SOURCE 200809L

#include "check.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int checks, failures;
static int from_child;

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
    int ends[2];
    fflush(stdout);
    TC_ASSERT(pipe(ends) == 0, "no pipe");
    pid_t child = fork();
    TC_ASSERT(child >= 0, "no child process");
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
    }
    close(ends[1]);
    from_child = ends[0];
    return child == 0;
}

void leave_child(void) {
    _exit(0);
}

void check_child(const char *file, int line, const char *words) {
    char said[4096] = {0};
    FILE *stream = fdopen(from_child, "r");
    said[fread(said, 1, sizeof said - 1, stream)] = '\0';
    fclose(stream);
    int status;
    bool has_aborted = wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
    check_text(file, line, !has_aborted ? "no abort" : strstr(said, words) ? words : said, words);
}

int main(void) {
    test_json();
    test_properties();
    test_tools();
    printf("%d checks, %d failed\n", checks, failures);
    return failures != 0;
}
