// SPDX-License-Identifier: BSD-2-Clause
/* Prometheus metrics and pprof profiles over HTTP, built from the collector's intervals. */
#include <event2/event.h>
#include <event2/keyvalq_struct.h>
#include <signal.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/serve/cumulative.h"
#include "cli/serve/http.h"
#include "cli/session.h"
#include "kernel/privileges.h"
#include "output/metrics.h"
#include "profile/merge.h"

#define MAX_REQUESTS	 4
#define MAX_REQUEST_ROWS 50000
#define DEFAULT_SECONDS	 30

#define CUMULATIVE_PREFIX "/cumulative"

/* An HTTP request for a profile, which is answered once the requested duration has passed. */
struct profile_request {
	struct server *server;
	struct evhttp_request *request; /* NULL while the slot is free */
	struct merger *merger;
	struct event *timer;
	bool of_holders;
};

struct server {
	const struct options *options;
	struct session session;
	struct event_base *base;
	struct http *http;
	struct metrics *metrics;
	struct profile_request requests[MAX_REQUESTS];
	struct cumulative *cumulatives[2]; /* of waiters and of holders; NULL until asked for */
	bool has_ended;
};

static const char index_text[] =
	"lockstat " LOCKSTAT_VERSION "\n\n"
	"/metrics                      Prometheus metrics\n"
	"/debug/pprof/block?seconds=N  where tasks wait for kernel locks\n"
	"/debug/pprof/mutex?seconds=N  where the locks are held, if it runs with -o\n"
	"/cumulative/debug/pprof/block these two for continuous profilers: at once, and\n"
	"/cumulative/debug/pprof/mutex summed since the first request\n";

static struct result *run_query(const struct server *server, struct profile *profile, uint32_t keys)
{
	struct query query = { .filter = server->session.query.filter };

	for_each_key_in(key, keys & profile->keys)
		key_list_add(&query.by, key);
	return query_run(&query, profile);
}

static uint32_t pprof_keys(bool of_holders)
{
	return (of_holders ? SITE_KEYS | KEY_BIT(KEY_HOLDER_PROCESS) : STACK_KEYS) |
	       KEY_BIT(KEY_TYPE) | format_named("pprof")->keys;
}

/* Frees @result. */
static void reply_with_profile(struct evhttp_request *request, struct result *result,
			       const struct report_options *options)
{
	char *body;
	size_t size;
	FILE *out = must(open_memstream(&body, &size));

	format_named("pprof")->write(out, result, options);
	fclose(out);
	http_reply(request, HTTP_OK, "application/octet-stream", body, size);
	free(body);
	result_free(result);
}

static void answer_request(struct profile_request *wanted)
{
	struct profile *profile = merger_finish(wanted->merger);

	profile_close_waits(profile);
	reply_with_profile(wanted->request,
			   run_query(wanted->server, profile, pprof_keys(wanted->of_holders)),
			   &wanted->server->options->report);
	profile_free(profile);
	event_free(wanted->timer);
	*wanted = (struct profile_request){};
}

static void add_interval(struct server *server, struct profile *profile)
{
	struct result *result =
		run_query(server, profile,
			  server->options->query.by.bits & (METRICS_KEYS | METRICS_OPTIONAL_KEYS));

	metrics_add(server->metrics, result);
	result_free(result);
	for (int i = 0; i < MAX_REQUESTS; i++)
		if (server->requests[i].request)
			merger_add(server->requests[i].merger, profile);
	for (int of_holders = false; of_holders <= true; of_holders++) {
		if (!server->cumulatives[of_holders])
			continue;
		result = run_query(server, profile, pprof_keys(of_holders));
		cumulative_add(server->cumulatives[of_holders], result);
		result_free(result);
	}
}

static void take_intervals(struct server *server)
{
	for (struct profile *profile; (profile = interval_queue_take(server->session.queue));) {
		add_interval(server, profile);
		server->has_ended = !profile->is_interval;
		if (server->has_ended)
			event_base_loopbreak(server->base);
		profile_free(profile);
	}
}

/* Ends the current interval now, so that a profile's start and end need not be interval-aligned. */
static void catch_up(struct server *server)
{
	collector_cut(server->session.collector);
	take_intervals(server);
}

static void on_request_due(evutil_socket_t fd, short what, void *wanted)
{
	catch_up(((struct profile_request *)wanted)->server);
	answer_request(wanted);
}

static bool parse_seconds(struct evhttp_request *request, uint64_t *seconds)
{
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request)), *given;
	struct evkeyvalq parameters;
	bool is_valid = !evhttp_parse_query_str(query ?: "", &parameters);

	given = is_valid ? evhttp_find_header(&parameters, "seconds") : NULL;
	*seconds = DEFAULT_SECONDS;
	if (given)
		is_valid = parse_number(given, 10, HTTP_MOST_SECONDS, seconds) && *seconds;
	evhttp_clear_headers(&parameters);
	return is_valid;
}

static struct profile_request *find_free_request(struct server *server)
{
	for (int i = 0; i < MAX_REQUESTS; i++)
		if (!server->requests[i].request)
			return &server->requests[i];
	for (int i = 0; i < MAX_REQUESTS; i++) {
		if (http_client_is_gone(server->requests[i].request)) {
			answer_request(&server->requests[i]);
			return &server->requests[i];
		}
	}
	return NULL;
}

static void give_cumulative(struct server *server, struct evhttp_request *request, bool of_holders)
{
	uint32_t keys = pprof_keys(of_holders) & (server->session.config.keys | ALWAYS_KEYS);
	struct cumulative **cumulative = &server->cumulatives[of_holders];
	struct query query = {};

	catch_up(server);
	if (!*cumulative)
		*cumulative = cumulative_new(keys);
	for_each_key_in(key, keys)
		key_list_add(&query.by, key);
	reply_with_profile(request, query_run(&query, cumulative_read(*cumulative)),
			   &(struct report_options){ .labels_are_identifiers = true });
}

static void accept_request(struct server *server, struct evhttp_request *request, bool of_holders)
{
	const struct format *pprof = format_named("pprof");
	struct profile_request *wanted = find_free_request(server);
	uint64_t seconds;

	if (!parse_seconds(request, &seconds)) {
		http_reply_text(request, HTTP_BADREQUEST,
				"Give seconds from 1 to " stringify(HTTP_MOST_SECONDS) ".\n");
	} else if (!wanted) {
		http_reply_text(request, HTTP_TOO_MANY,
				"Other profiles are being taken. Try again later.\n");
	} else {
		catch_up(server);
		*wanted = (struct profile_request){
			.server = server,
			.request = request,
			.merger = merger_new_for_trace(STACK_KEYS | ALWAYS_KEYS | pprof->keys |
						       (of_holders ? HOLDER_KEYS : 0)),
			.timer = must(evtimer_new(server->base, on_request_due, wanted)),
			.of_holders = of_holders
		};
		evtimer_add(wanted->timer, &(struct timeval){ .tv_sec = (time_t)seconds });
		http_allow(server->http, request, seconds * NS_PER_SEC);
	}
}

static void give_metrics(struct server *server, struct evhttp_request *request)
{
	char *body;
	size_t size;
	FILE *out = must(open_memstream(&body, &size));

	metrics_write(out, server->metrics);
	fclose(out);
	http_reply(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", body, size);
	free(body);
}

static void on_request(struct evhttp_request *request, void *context)
{
	struct server *server = context;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "";
	bool is_cumulative = starts_with(path, CUMULATIVE_PREFIX);
	const char *route = path + (is_cumulative ? strlen(CUMULATIVE_PREFIX) : 0);
	bool of_holders = !strcmp(route, "/debug/pprof/mutex");

	if (!strcmp(path, "/metrics"))
		give_metrics(server, request);
	else if (!of_holders && strcmp(route, "/debug/pprof/block") != 0)
		http_reply_text(request, strcmp(path, "/") ? HTTP_NOTFOUND : HTTP_OK, index_text);
	else if (of_holders && !(server->session.config.keys & HOLDER_KEYS))
		http_reply_text(request, HTTP_NOTFOUND,
				"Holders are not tracked. Run lockstat serve with -o.\n");
	else if (is_cumulative)
		give_cumulative(server, request, of_holders);
	else
		accept_request(server, request, of_holders);
}

static void on_interval(evutil_socket_t fd, short what, void *context)
{
	struct server *server = context;

	take_intervals(server);
	/* A profile that has grown too large is sent early, and reports its actual duration. */
	for (int i = 0; i < MAX_REQUESTS; i++)
		if (server->requests[i].request &&
		    merger_size(server->requests[i].merger) > MAX_REQUEST_ROWS)
			answer_request(&server->requests[i]);
}

static void on_stop(evutil_socket_t fd, short what, void *server)
{
	event_base_loopbreak(((struct server *)server)->base);
}

static struct event *add_event(struct server *server, int fd, short what, event_callback_fn call)
{
	struct event *event =
		must(event_new(server->base, fd, (short)(what | EV_PERSIST), call, server));

	event_add(event, NULL);
	return event;
}

static void serve(struct server *server)
{
	struct event *events[] = {
		add_event(server, interval_queue_fd(server->session.queue), EV_READ, on_interval),
		add_event(server, SIGINT, EV_SIGNAL, on_stop),
		add_event(server, SIGTERM, EV_SIGNAL, on_stop),
	};

	if (server->session.recorder)
		metrics_show_stalls(server->metrics, recorder_counts(server->session.recorder));
	catch_up(server);
	if (!server->options->report.quiet)
		log_at(LOG_ERROR, "serving on %s", http_url(server->http));
	if (!server->has_ended)
		http_run(server->http);
	catch_up(server);
	for (int i = 0; i < MAX_REQUESTS; i++)
		if (server->requests[i].request)
			answer_request(&server->requests[i]);
	event_base_loop(server->base, EVLOOP_NONBLOCK);
	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		event_free(events[i]);
}

int run_serve(const struct options *options)
{
	struct server server = { .options = options,
				 .base = must(event_base_new()),
				 .metrics = metrics_new() };
	int status = 0;

	signal(SIGPIPE, SIG_IGN);
	server.http = http_new(server.base, options->given->listen, on_request, &server);
	if (!server.http || session_open(&server.session, options, 0) ||
	    privileges_drop(options->capture.keys & KEY_BIT(KEY_USER_CALLER)) ||
	    session_collect(&server.session) || http_start(server.http))
		status = EXIT_LOCKSTAT;
	else
		serve(&server);
	http_free(server.http);
	event_base_free(server.base);
	metrics_free(server.metrics);
	cumulative_free(server.cumulatives[false]);
	cumulative_free(server.cumulatives[true]);
	session_close(&server.session);
	return status;
}
