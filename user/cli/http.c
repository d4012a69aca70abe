// SPDX-License-Identifier: BSD-2-Clause
#include "cli/http.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

#define MAX_CONNECTIONS 64
#define MAX_HEADERS	8192
#define REQUEST_TIME	(10 * NS_PER_SEC) /* from connecting to the end of the answer */
#define DEFAULT_HOST	"127.0.0.1"

struct connection {
	struct bufferevent *buffer;
	uint64_t deadline; /* 0 once it has been shut down */
};

struct http {
	struct evhttp *server;
	vec(struct connection) connections;
	char url[NI_MAXHOST + NI_MAXSERV + 16];
};

/* libevent does not say when it is done with a connection, but it takes its callbacks away. */
static bool is_done(const struct connection *connection)
{
	bufferevent_event_cb on_event;

	bufferevent_getcb(connection->buffer, NULL, NULL, &on_event, NULL);
	return !on_event;
}

static void shut_down(struct connection *connection)
{
	shutdown(bufferevent_getfd(connection->buffer), SHUT_RDWR);
	connection->deadline = 0;
}

void http_sweep(struct http *http)
{
	uint64_t now = monotonic_ns();
	size_t kept = 0;

	vec_for_each(connection, &http->connections) {
		if (is_done(connection)) {
			bufferevent_decref(connection->buffer);
			continue;
		}
		if (connection->deadline && connection->deadline < now)
			shut_down(connection);
		http->connections.items[kept++] = *connection;
	}
	http->connections.nr = kept;
}

/* A newcomer takes the place of whoever has stalled longest, so that stalling shuts nobody out. */
static struct bufferevent *on_connection(struct event_base *base, void *context)
{
	struct bufferevent *buffer = must(bufferevent_socket_new(base, -1, 0));
	struct connection *oldest = NULL;
	struct http *http = context;
	size_t nr_open = 0;

	http_sweep(http);
	vec_for_each(connection, &http->connections) {
		nr_open += !!connection->deadline;
		if (connection->deadline && (!oldest || connection->deadline < oldest->deadline))
			oldest = connection;
	}
	if (nr_open >= MAX_CONNECTIONS)
		shut_down(oldest);
	bufferevent_incref(buffer);
	vec_push(&http->connections, (struct connection){ buffer, monotonic_ns() + REQUEST_TIME });
	return buffer;
}

void http_allow(struct http *http, struct evhttp_request *request, uint64_t ns)
{
	const struct bufferevent *buffer =
		evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));

	vec_for_each(connection, &http->connections)
		if (connection->buffer == buffer && connection->deadline)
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

/* The listener accepts all that is queued at once, so the backlog bounds the descriptors too. */
static int listen_on(const struct addrinfo *address)
{
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on = 1,
	    err;

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    !bind(fd, address->ai_addr, address->ai_addrlen) && !listen(fd, MAX_CONNECTIONS))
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
	int brackets = *address == '[', length = colon ? (int)(colon - address) - 2 * brackets : 0,
	    fd;
	char host[NI_MAXHOST] = DEFAULT_HOST;
	struct addrinfo *found;
	uint64_t number;

	if (colon)
		snprintf(host, sizeof(host), "%.*s", length > 0 ? length : 0, address + brackets);
	if (!parse_number(port, 10, UINT16_MAX, &number) ||
	    getaddrinfo(strcmp(host, "localhost") ? host : DEFAULT_HOST, port, &hints, &found))
		return fail(
			-EINVAL,
			"--listen: '%s' is not valid. Give a port, or an address and a port, as in 0.0.0.0:9753 or [::1]:9753",
			address);
	fd = listen_on(found);
	freeaddrinfo(found);
	return fd >= 0 ? fd :
			 fail(fd, "cannot listen on %s: %s. Give --listen another address or port",
			      address, strerror(-fd));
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
	http->server = must(evhttp_new(base));
	evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_max_headers_size(http->server, MAX_HEADERS);
	evhttp_set_max_body_size(http->server, 0);
	/* Its own limit is on silence, and a byte now and then would get around that. */
	evhttp_set_timeout(http->server, 2 * HTTP_MOST_SECONDS);
	evhttp_set_bevcb(http->server, on_connection, http);
	evhttp_set_gencb(http->server, handle, context);
	must(evhttp_accept_socket_with_handle(http->server, fd));
	return http;
}

void http_free(struct http *http)
{
	if (!http)
		return;
	evhttp_free(http->server);
	http_sweep(http);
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
