#define _GNU_SOURCE
#include "link.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static FILE *calls; // the simulator takes this connection for the process
static bool dialled; // a library that has lost its driver stays lost

// dial goes by way of the socket's directory, as the whole path may not fit in an address.
static FILE *dial(void) {
	const char *path = getenv("NPUGUARD_SIM_SOCKET");
	const char *name = path ? strrchr(path, '/') : NULL;
	if (name == NULL) {
		return NULL;
	}
	char *dir_path = strndup(path, (size_t)(name - path) + 1);
	int dir = dir_path ? open(dir_path, O_PATH | O_CLOEXEC) : -1;
	free(dir_path);
	if (dir < 0) {
		return NULL;
	}
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d%s", dir, name);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	FILE *stream = connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? fdopen(fd, "r") : NULL;
	if (stream == NULL) {
		close(fd);
	}
	close(dir);
	return stream;
}

static bool say(FILE *stream, const char *line) {
	ssize_t sent;
	do {
		sent = send(fileno(stream), line, strlen(line), MSG_NOSIGNAL);
	} while (sent < 0 && errno == EINTR);
	return sent == (ssize_t)strlen(line);
}

static int parse(char *line, struct reply *reply) {
	if (strcmp(line, "crash\n") == 0) {
		volatile int *volatile nowhere = NULL;
		*nowhere = 1;
	}
	int status = (int)strtol(line, &line, 10);
	reply->count = (int)strtol(line, &line, 10);
	if (reply->count > (int)(sizeof reply->values / sizeof *reply->values)) {
		return INTERNAL;
	}
	for (int i = 0; i < reply->count; i++) {
		reply->values[i] = strtoll(line, &line, 10);
	}
	sscanf(line, " %256[^\n]", reply->text);
	return status;
}

int ask(const char *func, struct where at, int arg, struct reply *reply) { return ask_with(func, at, arg, "", reply); }

int ask_with(const char *func, struct where at, int arg, const char *text, struct reply *reply) {
	bool overlapped = pthread_mutex_trylock(&turn) != 0;
	if (overlapped) {
		pthread_mutex_lock(&turn);
	}
	memset(reply, 0, sizeof *reply);
	char line[32 * REPLY_VALUES];
	snprintf(line, sizeof line, "%s %d %d %d %d %d %s\n", func, at.v2, at.card, at.device, arg, overlapped, text);
	int status = INTERNAL;
	if (!dialled) {
		calls = dial();
		dialled = true;
	}
	if (calls != NULL && say(calls, line) && fgets(line, sizeof line, calls) != NULL) {
		status = parse(line, reply);
	}
	pthread_mutex_unlock(&turn);
	return status;
}

FILE *follow(long long subscription) {
	char line[64];
	snprintf(line, sizeof line, "events %lld\n", subscription);
	FILE *events = dial();
	if (events != NULL && !say(events, line)) {
		fclose(events);
		return NULL;
	}
	return events;
}

int own_events(FILE **events) {
	static _Thread_local FILE *own;
	if (own == NULL) {
		FILE *stream = dial();
		if (stream == NULL) {
			return INTERNAL;
		}
		setvbuf(stream, NULL, _IONBF, 0); // so that poll sees all that is unread
		char line[16];
		int status = say(stream, "wait\n") && fgets(line, sizeof line, stream) != NULL ? atoi(line) : INTERNAL;
		if (status != 0) {
			fclose(stream);
			return status;
		}
		own = stream;
	}
	*events = own;
	return 0;
}
