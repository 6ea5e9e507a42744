/* A client and a server thread that share one CPU, so that each request is two context switches.
 * With `apart`, they have a CPU each. It stops itself first. Once continued, it writes to FILE the
 * seconds that the client spent in ask_short and in ask_long.
 *
 *     switcher REQUESTS ROUNDS FILE [apart] */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/workloads/spin.h"

SPINNER(spin)

static KEEP_FRAME void *serve(void *socket)
{
    for (long rounds; read(*(int *)socket, &rounds, sizeof rounds) > 0;) {
        spin(rounds);
        send(*(int *)socket, "", 1, 0);
    }
    return NULL;
}

static double ask(int socket, long rounds)
{
    double start = seconds_on(CLOCK_MONOTONIC);
    char answer;
    send(socket, &rounds, sizeof rounds, 0);
    recv(socket, &answer, 1, 0);
    return seconds_on(CLOCK_MONOTONIC) - start;
}

static KEEP_FRAME void ask_short(int socket, long rounds, double *seconds)
{
    *seconds += ask(socket, rounds);
}

static KEEP_FRAME void ask_long(int socket, long rounds, double *seconds)
{
    *seconds += ask(socket, 3 * rounds);
}

int main(int argc, char **argv)
{
    int sockets[2];
    if (argc < 4 || socketpair(AF_UNIX, SOCK_STREAM, 0, sockets))
        return 2;
    long requests = strtol(argv[1], NULL, 10), rounds = strtol(argv[2], NULL, 10);
    raise(SIGSTOP);
    cpu_set_t cpus, others;
    sched_getaffinity(0, sizeof others, &others);
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    pthread_t server;
    pthread_create(&server, NULL, serve, &sockets[1]);
    CPU_XOR(&others, &others, &cpus);
    if (argc > 4)
        pthread_setaffinity_np(server, sizeof others, &others);

    double in_short = 0, in_long = 0;
    for (long i = 0; i < requests; i += 2) {
        ask_short(sockets[0], rounds, &in_short);
        ask_long(sockets[0], rounds, &in_long);
    }
    FILE *out = fopen(argv[3], "w");
    if (!out)
        return 1;
    fprintf(out, "%f %f\n", in_short, in_long);
    return fclose(out) != 0;
}
