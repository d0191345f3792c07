// `connect`: from inside a sandbox, joining the standard streams to a host through the gateway. It is ssh's
// ProxyCommand.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/tty/pump.h"
#include "cli/ui/command.h"
#include "lib/base/base64.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/dial.h"
#include "lib/base/loop.h"
#include "lib/base/tcp.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/host.h"
#include "lib/proto/gateway_protocol.h"
#include "lib/proto/tunnel_reply.h"

// The token is taken from the environment, where other users cannot see it. Linux has none.
static void append_authorization(Buffer *request) {
    const char *proxy = getenv("https_proxy");
    if (!proxy || !text_starts_with(proxy, GATEWAY_PROXY_PREFIX))
        return;
    const char *login = proxy + strlen("http://");
    AUTO_FREE char *pair = string_format("%.*s", (int)strcspn(login, "@"), login);
    AUTO_FREE char *encoded = base64_encode(pair);
    text_append(request, "Proxy-Authorization: Basic %s\r\n", encoded);
}

static bool write_request(const char *name, const char *port_text, Buffer *request, Error *error) {
    char host[HOST_SIZE];
    if (!host_normalise(name, host))
        return error_set(error, "%s is not a host's name or address", name);
    uint64_t port = 0;
    if (!units_parse_count(port_text, 1, UINT16_MAX, &port, error))
        return error_wrap(error, "the port");
    AUTO_FREE char *target = string_format(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, (unsigned)port);
    text_append(request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target, target);
    append_authorization(request);
    buffer_append_text(request, "\r\n");
    return true;
}

static int dial_gateway(Error *error) {
    const char *url = getenv("SANDVAULT_GATEWAY");
    BaseUrl gateway;
    if (!url || !base_url_parse(url, &gateway, error)) {
        error_set(error, "this command works only inside a sandbox, where SANDVAULT_GATEWAY names the gateway");
        return -1;
    }
    DialAddresses loopback = {.items = {{.address = tcp_loopbacks[0]}}, .count = 1};
    int fd = dial_connect(&loopback, gateway.port, (DialTiming){DIAL_NO_LIMIT, DIAL_NO_LIMIT});
    if (fd < 0)
        error_errno(error, "cannot reach the gateway");
    return fd;
}

// There is no deadline, since the gateway may be waiting for the person's approval.
static bool read_head(int gateway, Buffer *head, Error *error) {
    while (!tunnel_reply_is_whole(head)) {
        if (head->length == TUNNEL_REPLY_MAX_BYTES)
            return error_set(error, "the gateway's reply is over the limit of %d bytes", TUNNEL_REPLY_MAX_BYTES);
        char byte = 0;
        ssize_t count = read(gateway, &byte, 1);
        if (count > 0)
            buffer_append(head, &byte, 1);
        else if (count == 0 || !descriptor_may_retry(gateway, POLLIN, NO_DEADLINE))
            return error_set(error, "the gateway hung up");
    }
    return true;
}

static bool open_tunnel(int gateway, const Buffer *request, Error *error) {
    if (!descriptor_write_all(gateway, request->data, request->length))
        return error_errno(error, "cannot write to the gateway");
    AUTO_BUFFER Buffer head = {0};
    if (!read_head(gateway, &head, error))
        return false;
    if (tunnel_reply_status(&head) == 200)
        return true;
    // The gateway signs its reason with our name, as every error is signed.
    static const char name[] = "sandvault: ";
    AUTO_FREE char *reason = tunnel_reply_reason(&head);
    return error_set(error, "%s", text_starts_with(reason, name) ? reason + strlen(name) : reason);
}

// The host may still have something to say.
static void finish_sending(Pump *pump) {
    shutdown(pump->to, SHUT_WR);
}

static void finish(Pump *pump) {
    loop_stop();
}

static int connect_to_host(const Arguments *arguments, Error *error) {
    AUTO_BUFFER Buffer request = {0};
    if (!write_request(arguments_word(arguments, 0), arguments_word(arguments, 1), &request, error))
        return COMMAND_FAILED;
    AUTO_CLOSE int gateway = dial_gateway(error);
    if (gateway < 0)
        return COMMAND_FAILED;
    signal(SIGPIPE, SIG_IGN);
    if (!open_tunnel(gateway, &request, error))
        return COMMAND_FAILED;
    tcp_prepare(gateway);
    Pump sending = {.from = STDIN_FILENO, .to = gateway, .on_end = finish_sending};
    Pump receiving = {.from = gateway, .to = STDOUT_FILENO, .on_end = finish};
    pump_start(&sending);
    pump_start(&receiving);
    loop_run();
    buffer_free(&sending.pending);
    return 0;
}

const Command command_connect = {
    .name = "connect",
    .usage = "HOST PORT",
    .summary = "inside a sandbox: join the standard streams to an allowed host",
    .details = "It goes through the gateway. On macOS, ssh inside has it as its ProxyCommand.",
    .examples = "ssh -o ProxyCommand='sandvault connect %h %p' build.example.com",
    .minimum_words = 2,
    .maximum_words = 2,
    .is_local = true,
    .run = connect_to_host,
};
