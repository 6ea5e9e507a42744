#include "collector/store/embedded/allowance.h"

bool allowance_check(Allowance *allowance, const Partition *file, GError **error)
{
    if (cancel_is_triggered(allowance->cancel))
        return fail_with(error, KILN_ERROR_CANCELLED, "the collector is stopping");
    if (folder_free_bytes(allowance->folder) < allowance->left_free)
        return fail_with(error, KILN_ERROR_UNAVAILABLE, "%s", DISK_FULL_MESSAGE);
    allowance->exhausted = partition_measure(file, PARTITION_UNFINISHED) > allowance->bytes;
    return !allowance->exhausted ||
           fail_with(error, KILN_ERROR_LIMIT, "there is no room for the new file");
}

void allowance_spend(Allowance *allowance, const Partition *file)
{
    uint64_t bytes = partition_measure(file, PARTITION_UNFINISHED);
    allowance->bytes -= MIN(allowance->bytes, bytes);
}
