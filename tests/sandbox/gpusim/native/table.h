/* The simulated driver's state, which it shares with the libraries through a mapped file. Mirrors table.py. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { GPUS = 8, INSTANCES = 2, CONTEXTS = 64, DEPTH = 4 };
enum { COMPUTE = 1, GRAPHICS = 2, MPS = 4 };
#define NO_INSTANCE 0xFFFFFFFFu
#define GPU_MEMORY (80ull << 30)

struct instance { char uuid[48]; uint32_t gi, ci, cap; };
/* A process has one PID in each PID namespace from the node's down to its own. Depth 0: pid[0] for everyone. */
struct context { uint32_t lists, gi, ci, depth; uint64_t memory, ns[DEPTH]; uint32_t pid[DEPTH]; };
struct gpu {
    char uuid[48], pci[32];
    uint32_t minor, speed_rank, error, delay_ms, crash, instances, contexts;
    uint32_t utilization, traffic, events, xid; /* `events` counts them; an Xid of 0 is a double-bit ECC error. */
    uint64_t stalled_until_ns;
    struct instance instance[INSTANCES];
    struct context context[CONTEXTS];
};
struct table { uint32_t writes; char driver[32]; uint64_t revoked_before_ns; struct gpu gpu[GPUS]; };

static const volatile struct table *table;

static inline int map_table(void) {
    if (table) return 1;
    int fd = open("/run/gpusim/table", O_RDONLY | O_CLOEXEC);
    if (fd < 0) return 0;
    void *mapped = mmap(NULL, sizeof *table, PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    if (mapped != MAP_FAILED) table = mapped;
    return table != NULL;
}

/* `writes` is odd while the driver is changing the table. */
static inline void read_gpu(int index, struct gpu *out) {
    for (;;) {
        uint32_t before = table->writes;
        __sync_synchronize();
        memcpy(out, (const void *)&table->gpu[index], sizeof *out);
        __sync_synchronize();
        if (before % 2 == 0 && before == table->writes) return;
        usleep(20);
    }
}

static inline uint64_t clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

/* No kernel driver answers for major 195 here. O_PATH still gives a descriptor that /proc shows as the device. */
static inline int open_device(const char *format, unsigned number) {
    char path[64];
    snprintf(path, sizeof path, format, number);
    return open(path, O_PATH | O_CLOEXEC);
}

static inline int has_capability(unsigned number) {
    int fd = open_device("/dev/nvidia-caps/nvidia-cap%u", number);
    if (fd >= 0) close(fd);
    return fd >= 0;
}
