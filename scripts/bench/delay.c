/* Relays one Unix socket to another and holds all bytes back for a time, as a long wire does.
 * Bytes in flight overlap, so the delay limits round trips and not throughput. */
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "common/time/clock.h"

enum { PACKET_BYTES = 64 * 1024, IN_FLIGHT = 512, BACKLOG = 64 };

typedef struct {
    double due;
    size_t length;
    char bytes[PACKET_BYTES];
} packet;

static bool deliver(int to, const packet *p)
{
    for (size_t done = 0; done < p->length;) {
        const ssize_t written = write(to, p->bytes + done, p->length - done);
        if (written <= 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

/* One direction of one connection. */
static void carry(int from, int to, double delay)
{
    static packet wire[IN_FLIGHT];
    size_t sent = 0;
    size_t received = 0;
    bool open = true;
    while (open || sent < received) {
        const packet *next = sent < received ? &wire[sent % IN_FLIGHT] : NULL;
        const double wait = next ? next->due - clock_seconds() : 0;
        if (next && wait <= 0) {
            if (!deliver(to, next))
                break;
            sent++;
            continue;
        }
        const time_t seconds = (time_t)wait;
        const struct timespec timeout = {seconds, (long)((wait - (double)seconds) * 1e9)};
        struct pollfd input = {.fd = open && received - sent < IN_FLIGHT ? from : -1,
                               .events = POLLIN};
        if (ppoll(&input, 1, next ? &timeout : NULL, NULL) > 0) {
            packet *p = &wire[received % IN_FLIGHT];
            const ssize_t length = read(from, p->bytes, sizeof p->bytes);
            open = length > 0;
            p->length = (size_t)length;
            p->due = clock_seconds() + delay;
            received += open;
        }
    }
    shutdown(to, SHUT_WR);
}

static int open_socket(const char *path, bool listening)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    const struct sockaddr *name = (const struct sockaddr *)&address;
    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (listening ? bind(fd, name, sizeof address) != 0 || listen(fd, BACKLOG) != 0
                  : connect(fd, name, sizeof address) != 0) {
        perror(path);
        exit(1);
    }
    return fd;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: delay LISTEN_SOCKET SERVER_SOCKET ROUND_TRIP_MILLISECONDS\n", stderr);
        return 2;
    }
    const double one_way = strtod(argv[3], NULL) / 2000;
    const int listener = open_socket(argv[1], true);
    signal(SIGCHLD, SIG_IGN);
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        if (fork() != 0)
            continue;
        const int server = open_socket(argv[2], false);
        if (fork() == 0)
            carry(client, server, one_way);
        else
            carry(server, client, one_way);
        return 0;
    }
    perror(argv[1]);
    return 1;
}
