#include "device/worker.h"

#include "compile/cache.h"
#include "core/field.h"
#include "core/text.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// The worker is a fork, so a function has the same address in both processes.
typedef struct {
    Job job;
    size_t size;
} Request;

typedef struct {
    Status status;
    Error error;
    bool retiring;
    size_t size; // of the JSON that follows
} Reply;

static bool retiring;

static bool send_all(int socket, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t sent = send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) {
            return false;
        }
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

static bool receive_all(int socket, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t got = recv(socket, (char *)data + done, size - done, 0);
        if (got == 0 || (got < 0 && errno != EINTR)) {
            return false;
        }
        done += got > 0 ? (size_t)got : 0;
    }
    return true;
}

static bool serve_one(int socket)
{
    Request request;
    if (!receive_all(socket, &request, sizeof request)) {
        return false;
    }
    AUTO_FREE void *arguments = memory_zeroed(request.size, 1);
    if (!receive_all(socket, arguments, request.size)) {
        return false;
    }
    json_auto_t *result = json_object();
    Reply reply = {0};
    reply.status = request.job(arguments, result, &reply.error);
    worker_set_deadline(0);
    AUTO_FREE char *text = memory_require(json_dumps(result, JSON_COMPACT));
    reply.retiring = retiring;
    reply.size = strlen(text);
    return send_all(socket, &reply, sizeof reply) && send_all(socket, text, reply.size);
}

// A compilation is left to see its compiler die, and to remove its scratch folder.
static void end_helper(int signal_number)
{
    signal(signal_number, SIG_IGN);
    kill(0, signal_number);
    if (!cache_is_compiling()) {
        _exit(0);
    }
}

static void become_helper(void)
{
    enum {
        NICENESS = 5
    };
    setpgid(0, 0);
    setpriority(PRIO_PROCESS, 0, NICENESS);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = end_helper}, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static Status start(Worker *worker, Error *error)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0) {
        return FAIL(error, STATUS_MACHINE, "cannot start a worker: %s", strerror(errno));
    }
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (worker->is_helper) {
            become_helper();
        }
        close(sockets[0]);
        dup2(STDERR_FILENO, STDOUT_FILENO); // a kernel's printf must not spoil --json
        while (serve_one(sockets[1]) && !retiring) {
        }
        _exit(0);
    }
    const int cause = errno;
    close(sockets[1]);
    if (child < 0) {
        close(sockets[0]);
        return FAIL(error, STATUS_MACHINE, "cannot start a worker: %s", strerror(cause));
    }
    worker->pid = child;
    worker->socket = sockets[0];
    return STATUS_OK;
}

static int reap(Worker *worker)
{
    int state = 0;
    shutdown(worker->socket, SHUT_RDWR); // later workers have copies of it
    close(worker->socket);
    while (waitpid(worker->pid, &state, 0) < 0 && errno == EINTR) {
    }
    worker->pid = 0;
    return state;
}

static Status explain_end(Worker *worker, Error *error)
{
    const int state = reap(worker);
    if (WIFSIGNALED(state) && WTERMSIG(state) == SIGALRM) {
        return FAIL(error, STATUS_WRONG,
                    WORKER_OVERDUE ", and was stopped: look for an endless "
                                   "loop, or a barrier that some threads never reach");
    }
    return FAIL(error, STATUS_MACHINE, "the process that %s ended: %s",
                worker->is_helper ? "prepares a candidate" : "drives the GPU",
                WIFSIGNALED(state) ? strsignal(WTERMSIG(state)) : "it exited");
}

Status worker_send(Worker *worker, Job job, const void *arguments, size_t size, Error *error)
{
    if (worker->pid == 0) {
        TRY(start(worker, error));
    }
    const Request request = {job, size};
    return send_all(worker->socket, &request, sizeof request) &&
                   send_all(worker->socket, arguments, size)
               ? STATUS_OK
               : explain_end(worker, error);
}

Status worker_receive(Worker *worker, json_t **result, Error *error)
{
    *result = json_object();
    Reply reply;
    if (!receive_all(worker->socket, &reply, sizeof reply)) {
        return explain_end(worker, error);
    }
    AUTO_FREE char *text = memory_zeroed(reply.size + 1, 1);
    if (!receive_all(worker->socket, text, reply.size)) {
        return explain_end(worker, error);
    }
    json_object_update_new(*result, json_loads(text, 0, NULL));
    if (reply.retiring) {
        reap(worker);
    }
    *error = reply.error;
    return reply.status;
}

Status worker_call(Worker *worker, Job job, const void *arguments, size_t size, json_t **result,
                   Error *error)
{
    const Status status = worker_send(worker, job, arguments, size, error);
    if (status != STATUS_OK) {
        *result = json_object();
        return status;
    }
    return worker_receive(worker, result, error);
}

void worker_interrupt(const Worker *worker)
{
    if (worker->pid != 0) {
        kill(worker->pid, SIGTERM);
    }
}

void worker_stop(Worker *worker)
{
    if (worker->pid != 0) {
        reap(worker);
    }
}

void worker_set_deadline(unsigned seconds)
{
    alarm(seconds);
}

void worker_retire(void)
{
    retiring = true;
}
