/* SPDX-License-Identifier: BSD-2-Clause */
/* A small HTTP server on libevent, which limits the size, duration and number of requests. */
#pragma once

#include <event2/http.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HTTP_TOO_MANY 429

/* The longest extension that may be passed to http_allow(). */
#define HTTP_MOST_SECONDS 300

typedef void http_handler(struct evhttp_request *request, void *context);

/* @address is "HOST:PORT", "[HOST]:PORT" or "PORT". Only GET and HEAD reach @handle. */
struct http *http_new(struct event_base *base, const char *address, http_handler *handle,
		      void *context);
void http_free(struct http *http);

/*
 * Call it after all other long-lived files are open: clients get only the descriptors that are free
 * then, minus a reserve. Fails if those are too few.
 */
int http_start(struct http *http);

/* Runs the event loop until event_base_loopbreak(), and closes connections between iterations. */
void http_run(struct http *http);

/* As "http://HOST:PORT". */
const char *http_url(const struct http *http);

/* Extends the deadline for the response to @request by @ns. */
void http_allow(struct http *http, struct evhttp_request *request, uint64_t ns);

bool http_client_is_gone(struct evhttp_request *request);

void http_reply(struct evhttp_request *request, int status, const char *type, const char *body,
		size_t size);
void http_reply_text(struct evhttp_request *request, int status, const char *text);
