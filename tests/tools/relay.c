/* usage: relay PORT
 *
 * Relays TCP connections to that port of 127.0.0.1, and prints its own. If the file relay.fault
 * exists when a connection is made, it says what happens after so many bytes from the server:
 *
 *   cut BYTES     the connection is closed
 *   stall BYTES   the file relay.stalled appears, and nothing flows until relay.fault is gone */
#include <arpa/inet.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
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

static void relay(int client, long port)
{
    char fault[64] = "";
    FILE *file = fopen(FAULT, "re");
    if (file) {
        if (!fgets(fault, sizeof fault, file))
            *fault = '\0';
        (void)fclose(file);
    }
    long left = strtol(fault + strcspn(fault, " "), NULL, 10);
    const struct sockaddr_in target = loopback(port);
    const int server = socket(AF_INET, SOCK_STREAM, 0);
    if (server < 0 || connect(server, (const struct sockaddr *)&target, sizeof target) != 0)
        return;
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
        const long passed = ends[1].revents ? pass_on(server, client) : 0;
        if (ends[1].revents && passed == 0)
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
    for (;;) {
        const int client = accept(listener, NULL, NULL);
        if (client < 0)
            return 1;
        if (fork() == 0) {
            relay(client, strtol(argv[1], NULL, 10));
            _exit(0);
        }
        close(client);
    }
}
