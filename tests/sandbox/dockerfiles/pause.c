/* A pod's first process: it holds the namespaces and, where they are shared, lets orphans be reaped. */
#include <signal.h>
#include <unistd.h>

static void leave(int signal) {
    (void)signal;
    _exit(0);
}

int main(void) {
    signal(SIGCHLD, SIG_IGN);
    signal(SIGTERM, leave);
    for (;;) pause();
}
