/* usage: relay PORT|SOCKET
 *
 * Relays TCP connections to that port of 127.0.0.1 or that path, and prints its own port. If the
 * file relay.fault exists when a connection is made, it says what happens after so many bytes from
 * the server:
 *
 *   cut BYTES     the connection is closed
 *   stall BYTES   the file relay.stalled appears, and nothing flows until relay.fault is gone
 *
 * If the file relay.trips exists, it gains a line for each round trip: for the server's first bytes
 * after any from the client. The line is the connection's number, from 1. It is written before the
 * client gets those bytes, so the count is complete when the client ends. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static const char FAULT[] = "relay.fault";

static struct sockaddr_in loopback(long port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* How many bytes were passed on; 0 at the end. */
static long pass_on(int from, int to)
{
    char bytes[16384];
    const ssize_t n = read(from, bytes, sizeof bytes);
    return n > 0 && send(to, bytes, (size_t)n, MSG_NOSIGNAL) == n ? n : 0;
}

static void stall(void)
{
    FILE *sign = fopen("relay.stalled", "we");
    if (sign)
        (void)fclose(sign);
    while (access(FAULT, F_OK) == 0)
        (void)poll(NULL, 0, 10);
}

/* -1 on failure. */
static int connect_to(const char *target)
{
    const struct sockaddr_in port = loopback(strtol(target, NULL, 10));
    struct sockaddr_un path = {.sun_family = AF_UNIX};
    (void)snprintf(path.sun_path, sizeof path.sun_path, "%s", target);
    const bool is_path = *target == '/';
    const int server = socket(is_path ? AF_UNIX : AF_INET, SOCK_STREAM, 0);
    const void *address = is_path ? (const void *)&path : (const void *)&port;
    if (server < 0 || connect(server, address, is_path ? sizeof path : sizeof port) != 0)
        return -1;
    return server;
}

static bool has_ended(int readable)
{
    return recv(readable, &(char){0}, 1, MSG_PEEK) <= 0;
}

static void count_trip(int number)
{
    const int trips = open("relay.trips", O_WRONLY | O_APPEND | O_CLOEXEC);
    if (trips < 0)
        return;
    (void)dprintf(trips, "%d\n", number);
    close(trips);
}

static void relay(int client, int number, const char *target)
{
    char fault[64] = "";
    FILE *file = fopen(FAULT, "re");
    if (file) {
        if (!fgets(fault, sizeof fault, file))
            *fault = '\0';
        (void)fclose(file);
    }
    long left = strtol(fault + strcspn(fault, " "), NULL, 10);
    const int server = connect_to(target);
    if (server < 0)
        return;
    (void)setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    bool is_asked = false;
    for (;;) {
        if (*fault && left <= 0) {
            if (*fault == 'c')
                return;
            stall();
            *fault = '\0';
        }
        struct pollfd ends[] = {{.fd = client, .events = POLLIN}, {.fd = server, .events = POLLIN}};
        if (poll(ends, 2, -1) < 0 || (ends[0].revents && pass_on(client, server) == 0))
            return;
        is_asked |= ends[0].revents != 0;
        if (!ends[1].revents)
            continue;
        if (is_asked && !has_ended(server))
            count_trip(number);
        is_asked = false;
        const long passed = pass_on(server, client);
        if (passed == 0)
            return;
        left -= passed;
    }
}

int main(int argc, char **argv)
{
    struct sockaddr_in own = loopback(0);
    socklen_t size = sizeof own;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (argc != 2 || listener < 0 || bind(listener, (struct sockaddr *)&own, size) != 0 ||
        listen(listener, 64) != 0 || getsockname(listener, (struct sockaddr *)&own, &size) != 0)
        return 1;
    printf("relay on 127.0.0.1:%d\n", ntohs(own.sin_port));
    (void)fflush(stdout);
    (void)signal(SIGCHLD, SIG_IGN);
    for (int number = 1;; number++) {
        const int client = accept(listener, NULL, NULL);
        if (client < 0)
            return 1;
        if (fork() == 0) {
            relay(client, number, argv[1]);
            _exit(0);
        }
        close(client);
    }
}
