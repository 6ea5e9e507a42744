#include "agent/runtimes/dotnet/module_file.h"

#include <string.h>
#include <unistd.h>

#include "agent/process/procfs.h"

#define DELETED " (deleted)"
#define FROM_BYTES_PATH "/dev/zero"
#define FROM_BYTES_NAME "[assembly in memory]"

static Binary *open_mapped(const RuntimeProcess *process, const MappingReport *report, size_t *work)
{
    size_t length =
        strlen(report->path) - (g_str_has_suffix(report->path, DELETED) ? strlen(DELETED) : 0);
    g_autofree MappedFile *file = g_malloc0(sizeof *file + length + 1);
    *file = (MappedFile){report->device, report->inode, report->start, report->end};
    memcpy(file->path, report->path, length);

    int root_fd = procfs_open_root(process->pid);
    int handle = procfs_find_mapping(process->pid, root_fd, &(Mapping){.file = file});
    Binary *binary = NULL;
    if (handle >= 0) {
        g_autofree char *mounts = procfs_read_mounts(process->pid);
        bool from_bytes = g_str_equal(file->path, FROM_BYTES_PATH);
        BinaryFile found = {handle, from_bytes ? -1 : root_fd,
                            from_bytes ? FROM_BYTES_NAME : file->path,
                            procfs_is_in_overlay(mounts, handle)};
        binary = symbolizer_open(binary_symbolizer(process->binary), &found, NULL);
        *work += strlen(mounts);
        close(handle);
    }
    if (root_fd >= 0)
        close(root_fd);
    return binary;
}

ModuleFile module_file_open(const RuntimeProcess *process, uint64_t address)
{
    g_autofree char *maps = address ? procfs_read_maps(process->pid) : NULL;
    ModuleFile found = {.work = maps ? strlen(maps) : 0};
    MappingReport report;
    if (!maps || !maps_text_find(maps, address, &report))
        return found;
    found.is_emitted = report.path[0] != '/';
    found.position = address - report.start + report.offset;
    if (!found.is_emitted)
        found.binary = open_mapped(process, &report, &found.work);
    return found;
}
