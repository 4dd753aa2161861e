/* A stand-in for libnvidia-ml.so.1 that reads the simulated driver's table. */
#include <signal.h>
#include <stdlib.h>

#include "table.h"

enum { OK = 0, UNINITIALIZED = 1, INVALID_ARGUMENT = 2, NO_PERMISSION = 4, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7,
       DRIVER_NOT_LOADED = 9, TIMEOUT = 10, UNKNOWN = 999 };
enum { MIG_MONITOR_CAP = 2 };

struct device { int gpu, instance; };
struct process { uint32_t pid; uint64_t memory; uint32_t gi, ci; };
struct pci { char legacy[16]; uint32_t domain, bus, device, device_id, subsystem_id; char bus_id[32]; };

static struct device handles[GPUS][1 + INSTANCES];
static int visible[GPUS], fds[GPUS], count, sessions, sees_mig_parents;
static uint64_t own_ns, created_ns;

int nvmlInitWithFlags(unsigned flags) {
    (void)flags;
    struct stat control, ns;
    if (stat("/dev/nvidiactl", &control) || !map_table()) return DRIVER_NOT_LOADED;
    created_ns = control.st_ctim.tv_sec * 1000000000ull + control.st_ctim.tv_nsec;
    if (created_ns < table->revoked_before_ns) return UNKNOWN;
    if (sessions++) return OK;
    stat("/proc/self/ns/pid", &ns);
    own_ns = ns.st_ino;
    sees_mig_parents = has_capability(MIG_MONITOR_CAP);
    count = 0;
    for (int gpu = 0; gpu < GPUS; gpu++) {
        for (int slot = 0; slot <= INSTANCES; slot++) handles[gpu][slot] = (struct device){gpu, slot - 1};
        if ((fds[count] = open_device("/dev/nvidia%u", table->gpu[gpu].minor)) >= 0) visible[count++] = gpu;
    }
    return OK;
}

int nvmlShutdown(void) {
    if (!sessions) return UNINITIALIZED;
    if (!--sessions) while (count) close(fds[--count]);
    return OK;
}

const char *nvmlErrorString(int code) { return code == OK ? "Success" : "Unknown Error"; }

int nvmlSystemGetDriverVersion(char *out, unsigned size) {
    if (!sessions) return UNINITIALIZED;
    snprintf(out, size, "%s", (const char *)table->driver);
    return OK;
}

int nvmlDeviceGetCount_v2(unsigned *out) {
    *out = count;
    return sessions ? OK : UNINITIALIZED;
}

/* Every call about a GPU passes through here, and so meets that GPU's faults. */
static int query(const struct device *device, struct gpu *gpu) {
    if (!sessions) return UNINITIALIZED;
    const volatile struct gpu *live = &table->gpu[device->gpu];
    if (live->crash) raise(SIGSEGV);
    for (uint32_t waited = 0; waited < live->delay_ms; waited += 10) usleep(10000);
    if (created_ns < table->revoked_before_ns) return UNKNOWN;
    read_gpu(device->gpu, gpu);
    return gpu->error;
}
#define QUERY(device) struct gpu gpu; do { int error = query(device, &gpu); if (error) return error; } while (0)

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct device **out) {
    if (!sessions) return UNINITIALIZED;
    if (index >= (unsigned)count) return INVALID_ARGUMENT;
    *out = handles[visible[index]];
    QUERY(*out);
    return OK;
}

int nvmlDeviceGetUUID(struct device *device, char *out, unsigned size) {
    QUERY(device);
    snprintf(out, size, "%s", device->instance < 0 ? gpu.uuid : gpu.instance[device->instance].uuid);
    return OK;
}

int nvmlDeviceGetName(struct device *device, char *out, unsigned size) {
    QUERY(device);
    snprintf(out, size, "Simulated GPU");
    return OK;
}

int nvmlDeviceGetMinorNumber(struct device *device, unsigned *out) {
    QUERY(device);
    *out = gpu.minor;
    return OK;
}

int nvmlDeviceGetPciInfo_v3(struct device *device, struct pci *out) {
    QUERY(device);
    memset(out, 0, sizeof *out);
    memcpy(out->bus_id, gpu.pci, sizeof gpu.pci);
    return OK;
}

int nvmlDeviceGetMemoryInfo(struct device *device, uint64_t out[3]) {
    QUERY(device);
    uint64_t used = 0;
    for (uint32_t i = 0; i < gpu.contexts; i++) used += gpu.context[i].memory;
    out[0] = GPU_MEMORY, out[1] = GPU_MEMORY - used, out[2] = used;
    return OK;
}

int nvmlDeviceGetUtilizationRates(struct device *device, unsigned out[2]) {
    QUERY(device);
    out[0] = gpu.utilization, out[1] = gpu.traffic;
    return OK;
}

int nvmlDeviceGetTotalEccErrors(struct device *device, int uncorrected, int counter, uint64_t *out) {
    (void)counter;
    QUERY(device);
    *out = uncorrected && gpu.events && !gpu.xid;
    return OK;
}

enum { DOUBLE_BIT_ECC = 2, XID = 8 };
struct event_set { uint64_t wanted[GPUS]; uint32_t seen[GPUS]; };
struct event { struct device *device; uint64_t type, data; uint32_t gi, ci; };

int nvmlEventSetCreate(struct event_set **out) {
    *out = calloc(1, sizeof **out);
    return sessions ? OK : UNINITIALIZED;
}

int nvmlDeviceGetSupportedEventTypes(struct device *device, uint64_t *out) {
    QUERY(device);
    *out = DOUBLE_BIT_ECC | XID;
    return OK;
}

int nvmlDeviceRegisterEvents(struct device *device, uint64_t types, struct event_set *set) {
    QUERY(device);
    set->wanted[device->gpu] = types, set->seen[device->gpu] = gpu.events;
    return OK;
}

int nvmlEventSetWait_v2(struct event_set *set, struct event *out, unsigned timeout_ms) {
    for (unsigned waited = 0;; waited += 250) {
        for (int index = 0; index < GPUS; index++) {
            const volatile struct gpu *gpu = &table->gpu[index];
            if (set->seen[index] == gpu->events) continue;
            set->seen[index] = gpu->events;
            *out = (struct event){handles[index], gpu->xid ? XID : DOUBLE_BIT_ECC, gpu->xid, NO_INSTANCE, NO_INSTANCE};
            if (set->wanted[index] & out->type) return OK;
        }
        if (waited >= timeout_ms) return TIMEOUT;
        usleep(250000);
    }
}

int nvmlDeviceGetMigMode(struct device *device, unsigned *current, unsigned *pending) {
    QUERY(device);
    *current = *pending = gpu.instances > 0;
    return OK;
}

int nvmlDeviceGetMaxMigDeviceCount(struct device *device, unsigned *out) {
    QUERY(device);
    *out = 7;
    return OK;
}

int nvmlDeviceGetMigDeviceHandleByIndex(struct device *device, unsigned index, struct device **out) {
    QUERY(device);
    if (index >= gpu.instances || !has_capability(gpu.instance[index].cap)) return NOT_FOUND;
    *out = &handles[device->gpu][1 + index];
    return OK;
}

int nvmlDeviceGetGpuInstanceId(struct device *device, unsigned *out) {
    QUERY(device);
    if (device->instance < 0) return INVALID_ARGUMENT;
    *out = gpu.instance[device->instance].gi;
    return OK;
}

int nvmlDeviceGetComputeInstanceId(struct device *device, unsigned *out) {
    QUERY(device);
    if (device->instance < 0) return INVALID_ARGUMENT;
    *out = gpu.instance[device->instance].ci;
    return OK;
}

/* The PID by which the caller knows a context's process, if it is in the caller's namespace at all. */
static int translate(const struct context *context, uint32_t *pid) {
    *pid = context->pid[0];
    for (uint32_t level = 0; level < context->depth; level++)
        if (context->ns[level] == own_ns) return *pid = context->pid[level], 1;
    return context->depth == 0;
}

static int list(struct device *device, uint32_t kind, unsigned *size, struct process *out) {
    uint64_t started = clock_ns(CLOCK_MONOTONIC);
    uint64_t stalled_until = sessions ? table->gpu[device->gpu].stalled_until_ns : 0;
    if (started < stalled_until) usleep((stalled_until - started) / 1000);
    QUERY(device);
    if (gpu.instances && !sees_mig_parents) return NO_PERMISSION;

    unsigned found = 0, room = out ? *size : 0;
    for (uint32_t i = 0; i < gpu.contexts; i++) {
        const struct context *context = &gpu.context[i];
        uint32_t pid;
        if (!(context->lists & kind) || !translate(context, &pid)) continue;
        if (found < room) out[found] = (struct process){pid, context->memory, context->gi, context->ci};
        found++;
    }
    /* A real listing costs CPU. Through pynvml on an H200: 11 us empty, 44 us with one process, 165 us with eight. */
    while (clock_ns(CLOCK_MONOTONIC) - started < 10000 + 8000 * found) {}
    *size = found;
    return found > room ? INSUFFICIENT_SIZE : OK;
}

int nvmlDeviceGetComputeRunningProcesses_v3(struct device *device, unsigned *size, struct process *out) {
    return list(device, COMPUTE, size, out);
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(struct device *device, unsigned *size, struct process *out) {
    return list(device, GRAPHICS, size, out);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(struct device *device, unsigned *size, struct process *out) {
    return list(device, MPS, size, out);
}
