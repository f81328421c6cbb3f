/* Starts a program with only the library path, in the way that it is told, and ignores how it ends.
 * Usage: bare_runner WAY PROGRAM ARGUMENT */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void start(const char *way, char **words, char **bare) {
    pid_t pid;
    if (strcmp(way, "execve") == 0) execve(words[0], words, bare);
    if (strcmp(way, "execle") == 0) execle(words[0], words[0], words[1], NULL, bare);
    if (strcmp(way, "fexecve") == 0) fexecve(open(words[0], O_RDONLY), words, bare);
    if (strcmp(way, "syscall") == 0) syscall(SYS_execve, words[0], words, bare); /* as Go does */
    if (strcmp(way, "spawn") == 0) posix_spawnp(&pid, words[0], NULL, NULL, words, bare);

    environ = bare;
    if (strcmp(way, "execvp") == 0) execvp(words[0], words);
    if (strcmp(way, "execl") == 0) execl(words[0], words[0], words[1], NULL);
}

int main(int argc, char **argv) {
    char *bare[] = {NULL, "ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0", NULL};
    if (argc != 4 || asprintf(bare, "LD_LIBRARY_PATH=%s", getenv("LD_LIBRARY_PATH")) < 0) return 2;
    if (fork() == 0) start(argv[1], argv + 2, bare);
    while (wait(NULL) > 0) {
    }
    _exit(0);
}
