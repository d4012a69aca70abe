// SPDX-License-Identifier: BSD-2-Clause
#include "cli/serve/http.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/units.h"

#define MIN_CONNECTIONS 8
#define MAX_CONNECTIONS 64
#define MAX_HEADERS	8192
#define REQUEST_TIME	(10 * NS_PER_SEC) /* from accept() to the end of the response */
#define WARNING_PERIOD	(60 * NS_PER_SEC)
#define DEFAULT_HOST	"127.0.0.1"

/*
 * Descriptors that are kept back from clients. Tracing opens a few at a time, for iterators,
 * symbols and cgroups, and a new connection is accepted before the one that it evicts is closed.
 */
#define RESERVED_FDS 16

/* The bufferevent owns the socket, and our reference keeps both alive until sweep() drops it. */
struct connection {
	struct bufferevent *buffer;
	uint64_t deadline;
};

struct http {
	struct event_base *base;
	struct evhttp *server;
	struct evconnlistener *listener;
	struct event *timer;
	vec(struct connection) connections; /* oldest first */
	int max_connections;
	bool is_backing_off; /* from a failed accept() to the next tick */
	uint64_t next_warning;
	char url[NI_MAXHOST + NI_MAXSERV + 16];
};

/* libevent does not report that it is done with a connection, but it does clear the callbacks. */
static bool is_done(const struct connection *connection)
{
	bufferevent_event_cb on_event;

	bufferevent_getcb(connection->buffer, NULL, NULL, &on_event, NULL);
	return !on_event;
}

/* Unlike shutdown(), this also ends a connection that libevent is neither reading nor writing. */
static void time_out(struct connection *connection)
{
	bufferevent_trigger_event(connection->buffer, BEV_EVENT_READING | BEV_EVENT_TIMEOUT, 0);
}

/* libevent closes the sockets at the start of its next iteration, before the next accept(). */
static void sweep(struct http *http)
{
	uint64_t now = monotonic_ns();
	size_t kept = 0;

	vec_for_each(connection, &http->connections) {
		if (connection->deadline < now)
			time_out(connection);
		if (is_done(connection))
			bufferevent_decref(connection->buffer);
		else
			http->connections.items[kept++] = *connection;
	}
	http->connections.nr = kept;
}

/*
 * Evicts the connection with the earliest deadline, but never the newest one, so that stalled
 * clients cannot lock others out.
 */
static void evict_excess(struct http *http)
{
	for (int nr = (int)http->connections.nr; nr > http->max_connections; nr--) {
		struct connection *all = http->connections.items, *first = all;

		for (size_t i = 1; i + 1 < http->connections.nr; i++)
			if (all[i].deadline < first->deadline)
				first = &all[i];
		first->deadline = 0;
		sweep(http);
	}
}

/* How many connections fit under RLIMIT_NOFILE. Negative if not even RESERVED_FDS fit. */
static int connections_that_fit(const struct http *http)
{
	int nr = (int)http->connections.nr - RESERVED_FDS;

	/* The limit applies to fd numbers, and high ones are allocated last, so scan downwards. */
	for (int fd = getdtablesize() - 1; fd >= 0 && nr < MAX_CONNECTIONS; fd--)
		nr += fcntl(fd, F_GETFD) < 0;
	return nr;
}

static struct bufferevent *on_connection(struct event_base *base, void *context)
{
	/* Without this option libevent 2.1 closes the socket itself, but 2.2 leaves it open. */
	struct bufferevent *buffer = must(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));
	uint64_t deadline = monotonic_ns() + REQUEST_TIME;
	struct http *http = context;

	/* Otherwise libevent would accept the whole backlog before we could close a connection. */
	evconnlistener_disable(http->listener);
	bufferevent_incref(buffer);
	vec_push(&http->connections, (struct connection){ .buffer = buffer, .deadline = deadline });
	return buffer;
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
	struct http *http = context;
	int fit = connections_that_fit(http);

	http->max_connections = MAX(fit, 1);
	http->is_backing_off = false;
}

static int find_http(const struct event_base *base, const struct event *event, void *found)
{
	if (event_get_callback(event) != on_tick)
		return 0;
	*(struct http **)found = event_get_callback_arg(event);
	return 1;
}

/* The connection stays in the backlog, so trying again at once would spin. */
static void on_accept_error(struct evconnlistener *listener, void *evhttp)
{
	int error = errno;
	uint64_t now = monotonic_ns();
	struct http *http = NULL;

	/* evhttp uses the listener's callback argument itself, so find ours through the timer. */
	event_base_foreach_event(evconnlistener_get_base(listener), find_http, &http);
	evconnlistener_disable(listener);
	if (!http)
		return;
	http->is_backing_off = true;
	if (now < http->next_warning)
		return;
	http->next_warning = now + WARNING_PERIOD;
	log_warning(
		"cannot accept connections: %s. Trying again each second; if it lasts, check ulimit -n, fs.file-max and free memory",
		strerror(error));
}

int http_start(struct http *http)
{
	int fit = connections_that_fit(http);

	if (fit < MIN_CONNECTIONS)
		return fail(
			-EMFILE,
			"the limit of %d open files leaves too few for clients. Raise it to at least %d, with ulimit -n or systemd's LimitNOFILE=",
			getdtablesize(), getdtablesize() + MIN_CONNECTIONS - fit);
	http->max_connections = fit;
	event_add(http->timer, &(struct timeval){ .tv_sec = 1 });
	return 0;
}

void http_run(struct http *http)
{
	while (!event_base_loop(http->base, EVLOOP_ONCE) && !event_base_got_break(http->base)) {
		sweep(http);
		evict_excess(http);
		if (!http->is_backing_off)
			evconnlistener_enable(http->listener);
	}
}

void http_allow(struct http *http, struct evhttp_request *request, uint64_t ns)
{
	const struct bufferevent *buffer =
		evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));

	vec_for_each(connection, &http->connections)
		if (connection->buffer == buffer)
			connection->deadline += ns;
}

bool http_client_is_gone(struct evhttp_request *request)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(request);
	struct pollfd socket = { .events = POLLRDHUP };

	if (!connection)
		return true;
	socket.fd = bufferevent_getfd(evhttp_connection_get_bufferevent(connection));
	return poll(&socket, 1, 0) > 0;
}

static int listen_on(const struct addrinfo *address)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int on = 1, err;

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    !bind(fd, address->ai_addr, address->ai_addrlen) && !listen(fd, SOMAXCONN))
		return fd;
	err = -errno;
	if (fd >= 0)
		close(fd);
	return err;
}

static int open_socket(const char *address)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	int brackets = *address == '[';
	int length = colon ? (int)(colon - address) - 2 * brackets : 0;
	char host[NI_MAXHOST] = DEFAULT_HOST;
	struct addrinfo *found;
	uint64_t number;
	int fd;

	if (colon)
		snprintf(host, sizeof(host), "%.*s", MAX(length, 0), address + brackets);
	if (!parse_number(port, 10, UINT16_MAX, &number) ||
	    getaddrinfo(strcmp(host, "localhost") ? host : DEFAULT_HOST, port, &hints, &found))
		return fail(
			-EINVAL,
			"--listen: '%s' is not valid. Give a port, or an address and a port, as in 0.0.0.0:9753 or [::1]:9753",
			address);
	fd = listen_on(found);
	freeaddrinfo(found);
	if (fd < 0)
		return fail(fd, "cannot listen on %s: %s. Give --listen another address or port",
			    address, strerror(-fd));
	return fd;
}

static void find_url(struct http *http, int fd)
{
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
	struct sockaddr_storage address = {};
	socklen_t size = sizeof(address);

	if (!getsockname(fd, (struct sockaddr *)&address, &size))
		getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port,
			    sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(http->url, sizeof(http->url),
		 address.ss_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s", host, port);
}

struct http *http_new(struct event_base *base, const char *address, http_handler *handle,
		      void *context)
{
	int fd = open_socket(address);
	struct http *http;

	if (fd < 0)
		return NULL;
	http = xcalloc(1, sizeof(*http));
	find_url(http, fd);
	http->base = base;
	http->timer = must(event_new(base, -1, EV_PERSIST, on_tick, http));
	http->server = must(evhttp_new(base));
	evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_max_headers_size(http->server, MAX_HEADERS);
	evhttp_set_max_body_size(http->server, 0);
	/* A trickling client evades this idle timeout, so sweep() enforces the real deadline. */
	evhttp_set_timeout(http->server, 2 * HTTP_MOST_SECONDS);
	evhttp_set_bevcb(http->server, on_connection, http);
	evhttp_set_gencb(http->server, handle, context);
	http->listener = evhttp_bound_socket_get_listener(
		must(evhttp_accept_socket_with_handle(http->server, fd)));
	evconnlistener_set_error_cb(http->listener, on_accept_error);
	return http;
}

void http_free(struct http *http)
{
	if (!http)
		return;
	evhttp_free(http->server);
	event_free(http->timer);
	sweep(http);
	vec_free(&http->connections);
	free(http);
}

const char *http_url(const struct http *http)
{
	return http->url;
}

void http_reply(struct evhttp_request *request, int status, const char *type, const char *body,
		size_t size)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	evhttp_add_header(headers, "Content-Type", type);
	evhttp_add_header(headers, "Connection", "close");
	if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
		evbuffer_add(evhttp_request_get_output_buffer(request), body, size);
	evhttp_send_reply(request, status, status == HTTP_TOO_MANY ? "Too Many Requests" : NULL,
			  NULL);
}

void http_reply_text(struct evhttp_request *request, int status, const char *text)
{
	/* With this header, go tool pprof shows the text of an error. */
	evhttp_add_header(evhttp_request_get_output_headers(request), "X-Go-Pprof", "1");
	http_reply(request, status, "text/plain; charset=utf-8", text, strlen(text));
}
