/* A stand-in for libcuda.so.1. A context is a connection to the simulated driver, so it lasts as a real one does:
   until the last process that inherited the descriptor has gone. */
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "table.h"

enum { OK = 0, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, NO_DEVICE = 100, INVALID_DEVICE = 101, INVALID_CONTEXT = 201,
       UNKNOWN = 999 };
/* On an H200 a context takes about 135 ms, and NVML lists the process for the last 95. */
enum { BEFORE_LISTED_US = 40000, AFTER_LISTED_US = 95000 };

struct device { int gpu, instance, connection, references; char uuid[48]; };

static struct device devices[GPUS * INSTANCES];
static int count;
static __thread struct device *current;

/* The devices whose files this process can open, in the order that CUDA numbers them. */
static int reachable(struct device *out) {
    const char *order = getenv("CUDA_DEVICE_ORDER");
    int by_bus = order && !strcmp(order, "PCI_BUS_ID"), found = 0;
    for (unsigned rank = 0; rank < GPUS; rank++)
        for (unsigned index = 0; index < GPUS; index++) {
            struct gpu gpu;
            read_gpu(index, &gpu);
            if ((by_bus ? index : gpu.speed_rank) != rank || gpu.error) continue;
            int fd = open_device("/dev/nvidia%u", gpu.minor);
            if (fd < 0) continue;
            close(fd);
            for (int instance = gpu.instances ? 0 : -1; instance < (int)gpu.instances; instance++) {
                if (instance >= 0 && !has_capability(gpu.instance[instance].cap)) continue;
                out[found] = (struct device){.gpu = index, .instance = instance};
                strcpy(out[found++].uuid, instance < 0 ? gpu.uuid : gpu.instance[instance].uuid);
            }
        }
    return found;
}

/* One entry of CUDA_VISIBLE_DEVICES: an ordinal, or the start of a UUID. */
static int find(const char *entry, const struct device *all, int total) {
    if (*entry >= '0' && *entry <= '9') {
        int ordinal = 0;
        while (*entry >= '0' && *entry <= '9' && ordinal < total) ordinal = ordinal * 10 + *entry++ - '0';
        return ordinal < total ? ordinal : -1;
    }
    size_t length = strcspn(entry, ",:");
    for (int i = 0; length > 4 && i < total; i++)
        if (!strncmp(entry, all[i].uuid, length)) return i;
    return -1;
}

int cuInit(unsigned flags) {
    (void)flags;
    if (count) return OK;
    if (!map_table()) return NO_DEVICE;
    struct device all[GPUS * INSTANCES];
    int total = reachable(all), chosen = 0;
    unsigned taken = 0;
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");
    if (!entry) memcpy(devices, all, sizeof all), chosen = total;
    for (int i; entry && (i = find(entry, all, total)) >= 0;) {
        if (taken & 1u << i) return INVALID_DEVICE;
        taken |= 1u << i;
        devices[chosen++] = all[i];
        if ((entry = strchr(entry, ','))) entry++;
    }
    /* Like the real library, hold every visible device's file before there is any context. */
    for (int i = 0; i < chosen; i++) open_device("/dev/nvidia%u", table->gpu[devices[i].gpu].minor);
    return (count = chosen) ? OK : NO_DEVICE;
}

#define CHECK(ordinal) do { if (!count) return NOT_INITIALIZED; \
                            if ((ordinal) < 0 || (ordinal) >= count) return INVALID_DEVICE; } while (0)

int cuDeviceGetCount(int *out) {
    CHECK(0);
    *out = count;
    return OK;
}

int cuDeviceGet(int *out, int ordinal) {
    CHECK(ordinal);
    *out = ordinal;
    return OK;
}

int cuDeviceGetUuid(unsigned char out[16], int ordinal) {
    CHECK(ordinal);
    int digits = 0;
    for (const char *c = devices[ordinal].uuid + 4; *c; c++) {
        if (*c == '-') continue;
        int value = *c <= '9' ? *c - '0' : *c - 'a' + 10;
        out[digits / 2] = digits % 2 ? out[digits / 2] | value : value << 4;
        digits++;
    }
    return OK;
}

static int ask(int connection, const char *request) {
    char granted;
    if (send(connection, request, strlen(request), MSG_NOSIGNAL) < 0 || read(connection, &granted, 1) != 1) return UNKNOWN;
    return granted ? OK : OUT_OF_MEMORY;
}

int cuDevicePrimaryCtxRetain(struct device **out, int ordinal) {
    CHECK(ordinal);
    struct device *device = &devices[ordinal];
    if (!device->references) {
        struct sockaddr_un address = {AF_UNIX, "/run/gpusim/driver"};
        char request[64];
        snprintf(request, sizeof request, "create %d %d %d", device->gpu, device->instance,
                 getenv("CUDA_MPS_PIPE_DIRECTORY") ? MPS : COMPUTE);
        usleep(BEFORE_LISTED_US);
        device->connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
        int error = connect(device->connection, (struct sockaddr *)&address, sizeof address)
                        ? UNKNOWN : ask(device->connection, request);
        if (error) return close(device->connection), error;
        usleep(AFTER_LISTED_US);
    }
    device->references++;
    *out = device;
    return OK;
}

int cuDevicePrimaryCtxRelease_v2(int ordinal) {
    CHECK(ordinal);
    if (!devices[ordinal].references) return INVALID_CONTEXT;
    if (!--devices[ordinal].references) close(devices[ordinal].connection);
    return OK;
}

int cuCtxSetCurrent(struct device *context) {
    current = context;
    return OK;
}

int cuMemAlloc_v2(uint64_t *out, size_t bytes) {
    if (!current || !current->references) return INVALID_CONTEXT;
    char request[64];
    snprintf(request, sizeof request, "allocate %zu", bytes);
    *out = 1ull << 40;
    return ask(current->connection, request);
}
