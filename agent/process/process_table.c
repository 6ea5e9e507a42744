#include "agent/process/process_table.h"

#include <errno.h>
#include <signal.h>

#include "agent/process/procfs.h"
#include "lib/base/time.h"

typedef struct {
    pid_t pid;
    uint32_t target; /* 0 unless followed */
    AddressSpace *space;
    bool stale; /* `space` may lack mappings */
    bool gone;
    AddressSpace *reading; /* what /proc gave at `read_at`, until an event is later than that */
    uint64_t read_at;
} Process;

struct ProcessTable {
    GHashTable *processes; /* by PID */
    GHashTable *changed;   /* PIDs */
    GHashTable *doubtful;  /* PIDs that may have gone */
    uint64_t serials;
};

static void process_free(void *data)
{
    Process *process = data;
    address_space_unref(process->space);
    g_clear_pointer(&process->reading, address_space_unref);
    g_free(process);
}

ProcessTable *process_table_new(void)
{
    ProcessTable *table = g_new0(ProcessTable, 1);
    table->processes = g_hash_table_new_full(NULL, NULL, NULL, process_free);
    table->changed = g_hash_table_new(NULL, NULL);
    table->doubtful = g_hash_table_new(NULL, NULL);
    return table;
}

void process_table_free(ProcessTable *table)
{
    g_hash_table_unref(table->processes);
    g_hash_table_unref(table->changed);
    g_hash_table_unref(table->doubtful);
    g_free(table);
}

static Process *find(const ProcessTable *table, pid_t pid)
{
    return g_hash_table_lookup(table->processes, GINT_TO_POINTER(pid));
}

static void note_change(ProcessTable *table, const Process *process)
{
    if (process->target)
        g_hash_table_add(table->changed, GINT_TO_POINTER(process->pid));
}

static void drop(ProcessTable *table, pid_t pid)
{
    Process *process = find(table, pid);
    if (process)
        note_change(table, process);
    g_hash_table_remove(table->processes, GINT_TO_POINTER(pid));
}

static Process *add(ProcessTable *table, pid_t pid, AddressSpace *space)
{
    Process *process = g_new(Process, 1);
    *process = (Process){.pid = pid, .space = space};
    g_hash_table_insert(table->processes, GINT_TO_POINTER(pid), process);
    return process;
}

static void set_space(ProcessTable *table, Process *process, AddressSpace *space)
{
    if (space->files_serial != process->space->files_serial)
        note_change(table, process);
    address_space_unref(process->space);
    process->space = space;
}

static bool has_room(const ProcessTable *table)
{
    return g_hash_table_size(table->processes) < MAX_KNOWN_PROCESSES;
}

static void on_fork(ProcessTable *table, const ProcessEvent *event)
{
    drop(table, event->pid);
    const Process *parent = find(table, event->parent);
    if (parent && has_room(table))
        add(table, event->pid, address_space_ref(parent->space))->stale = parent->stale;
}

static void on_exec(ProcessTable *table, Process *process, pid_t pid)
{
    if (process) {
        /* It may have left its target, as a container's first process leaves its runtime's. If it
         * has not, the kernel announces it again. */
        note_change(table, process);
        process->target = 0;
        set_space(table, process, address_space_new(&table->serials));
        process->stale = false;
    } else if (has_room(table)) {
        add(table, pid, address_space_new(&table->serials));
    }
}

/* No event reports munmap, so a process that keeps mapping new addresses is read afresh. */
static void on_map(ProcessTable *table, Process *process, const MappingReport *mapping)
{
    process->stale |= address_space_may_have_moved(process->space, mapping);
    if (!process->target && process->space->count >= MAX_UNFOLLOWED_MAPPINGS)
        drop(table, process->pid);
    else if (process->space->count < MAX_FOLLOWED_MAPPINGS)
        set_space(table, process, address_space_with(process->space, mapping, &table->serials));
    else
        g_hash_table_add(table->doubtful, GINT_TO_POINTER(process->pid));
}

/* An agent that has fallen behind meets a loss every few samples. Reading /proc for each would keep
 * it behind for good, and a reading that was taken after the loss lacks nothing. */
static void on_loss(ProcessTable *table, uint64_t time)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table->processes);
    for (void *pid, *value; g_hash_table_iter_next(&iterator, &pid, &value);) {
        Process *process = value;
        if (process->reading && time < process->read_at)
            set_space(table, process, address_space_ref(process->reading));
        else
            process->stale = true;
        g_hash_table_add(table->doubtful, pid);
    }
}

void process_table_apply(ProcessTable *table, const ProcessEvent *event)
{
    Process *process = find(table, event->pid);
    if (process && event->time >= process->read_at)
        g_clear_pointer(&process->reading, address_space_unref);
    switch (event->type) {
    case PROCESS_FORKED:
        on_fork(table, event);
        break;
    case PROCESS_EXECUTED:
        on_exec(table, process, event->pid);
        break;
    case PROCESS_MAPPED:
        if (process)
            on_map(table, process, &event->mapping);
        break;
    case PROCESS_EXITED:
        if (process && process->target)
            g_hash_table_add(table->doubtful, GINT_TO_POINTER(event->pid));
        else
            drop(table, event->pid);
        break;
    case PROCESS_EVENTS_LOST:
        on_loss(table, event->time);
        break;
    }
}

static void read_space(ProcessTable *table, Process *process)
{
    g_clear_pointer(&process->reading, address_space_unref);
    process->read_at = time_monotonic();
    process->reading = procfs_read_space(process->pid, &table->serials);
    if (process->reading)
        set_space(table, process, address_space_ref(process->reading));
    else
        g_hash_table_add(table->doubtful, GINT_TO_POINTER(process->pid));
    process->stale = false;
}

AddressSpace *process_table_follow(ProcessTable *table, pid_t pid, uint32_t target, bool announce)
{
    Process *process = find(table, pid);
    if (!process) {
        process = add(table, pid, address_space_new(&table->serials));
        process->stale = true;
    }
    announce |= !process->target;
    process->target = target;
    if (announce)
        note_change(table, process);
    if (process->stale)
        read_space(table, process);
    return process->space;
}

void process_table_forget_target(ProcessTable *table, uint32_t target)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table->processes);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        Process *process = value;
        if (process->target == target) {
            note_change(table, process);
            g_hash_table_iter_remove(&iterator);
        }
    }
}

bool process_table_report(ProcessTable *table, SpaceChanged changed, void *data)
{
    if (!g_hash_table_size(table->changed))
        return false;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, table->changed);
    for (void *pid; g_hash_table_iter_next(&iterator, &pid, NULL);) {
        const Process *process = find(table, GPOINTER_TO_INT(pid));
        uint32_t target = process ? process->target : 0;
        changed(GPOINTER_TO_INT(pid), target, target ? process->space : NULL, data);
    }
    g_hash_table_remove_all(table->changed);
    return true;
}

/* Returns whether the doubt is settled. One whose first thread has exited stays in doubt. */
static gboolean check_process(void *pid, void *unused, void *data)
{
    ProcessTable *table = data;
    Process *process = find(table, GPOINTER_TO_INT(pid));
    if (!process || process->gone) {
        drop(table, GPOINTER_TO_INT(pid));
        return true;
    }
    process->gone = kill(process->pid, 0) < 0 && errno == ESRCH;
    process->stale |= process->space->count >= MAX_FOLLOWED_MAPPINGS;
    return !process->gone && procfs_has_program(process->pid);
}

void process_table_sweep(ProcessTable *table)
{
    g_hash_table_foreach_remove(table->doubtful, check_process, table);
}
