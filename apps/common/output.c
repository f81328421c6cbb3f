#include "common/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* stdio remembers that a write failed, but not why. */
static int first_error;

static ssize_t write_standard_output(void *cookie, const char *data, size_t size) {
    (void)cookie;
    size_t done = 0;
    while (done < size && !first_error) {
        ssize_t written = write(STDOUT_FILENO, data + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            first_error = errno;
    }
    return (ssize_t)done;
}

/* Otherwise the next file to be opened would get its number, and our output. */
static void occupy_closed_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void do_nothing(int number) {
    (void)number;
}

/* A handler ends at exec, whereas children would inherit SIG_IGN. */
static void survive(int number) {
    if (signal(number, do_nothing) == SIG_IGN) signal(number, SIG_IGN);
}

void output_begin(void) {
    occupy_closed_descriptors();
    survive(SIGPIPE);
    survive(SIGXFSZ);

    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_standard_output});
    if (!stream) {
        perror("cannot open standard output");
        exit(EXIT_FAILURE);
    }
    setvbuf(stream, NULL, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF, BUFSIZ);
    stdout = stream;
}

int output_end(const char *command, int status) {
    fflush(stdout);
    if (!first_error && close(STDOUT_FILENO) != 0) first_error = errno; /* NFS tells only now */
    if (first_error)
        fprintf(stderr, "%s: cannot write to standard output: %s\n", command,
                strerror(first_error));

    if (status == EXIT_SUCCESS && (first_error || ferror(stderr))) return EXIT_FAILURE;
    return status;
}
