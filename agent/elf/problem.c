#include "agent/elf/problem.h"

static const struct {
    const char *name, *text;
} PROBLEMS[PROBLEM_COUNT] = {
    [PROBLEM_NOT_ELF] = {"not_elf", "it is not an ELF file, so its frames have no names"},
    [PROBLEM_DAMAGED] = {"damaged", "its section headers are cut off, so its frames have no names"},
    [PROBLEM_CHANGED] = {"changed", "it was overwritten in place, so new frames have no names"},
    [PROBLEM_UNREADABLE] = {"unreadable", "it cannot be opened, so its frames have no names; give "
                                          "the agent CAP_DAC_READ_SEARCH"},
    [PROBLEM_MOUNT_HUNG] = {"mount_hung",
                            "its mount does not answer, so new frames have no names until it does"},
    [PROBLEM_PARSER_CRASHED] = {"parser_crashed",
                                "the ELF parser crashed on it, or passed its memory limit"},
    [PROBLEM_PARSER_TIMED_OUT] = {"parser_timed_out", "the ELF parser passed its time limit on it"},
    [PROBLEM_PARSER_UNAVAILABLE] = {"parser_unavailable",
                                    "the ELF parser could not be started in its sandbox; check the "
                                    "limit on processes, and that seccomp filters are allowed"},
    [PROBLEM_DEBUG_TOO_LARGE] = {"debug_too_large",
                                 "its compressed debug sections are over budget, so its frames "
                                 "have symbol names only; uncompressed ones have no such limit"},
    [PROBLEM_DEBUG_TOO_SLOW] = {"debug_too_slow",
                                "reading its debug information takes too much CPU time, so new "
                                "frames have symbol names only"},
    [PROBLEM_DEBUG_UNREADABLE] = {"debug_unreadable", "its debug information cannot be read, so "
                                                      "its frames have symbol names only"},
    [PROBLEM_DEBUG_FILE_MISMATCH] = {"debug_file_mismatch",
                                     "its debug file is from another build, and is ignored"},
    [PROBLEM_DOWNLOAD_FAILED] = {"download_failed",
                                 "its debug file could not be fetched from debuginfod"},
    [PROBLEM_UNWIND_TOO_LARGE] = {"unwind_too_large", "its unwind table is too large, so it is "
                                                      "unwound by frame pointers"},
    [PROBLEM_UNSUPPORTED_MACHINE] = {"unsupported_machine",
                                     "it is not x86-64 or arm64 code, so it has no unwind table"},
    [PROBLEM_KERNEL_HIDDEN] = {"kernel_hidden",
                               "/proc/kallsyms shows no addresses, so kernel frames have no names; "
                               "give the agent CAP_SYSLOG, and set kernel.kptr_restrict to 0 or 1"},
};

const char *symbol_problem_name(SymbolProblem problem)
{
    return PROBLEMS[problem].name;
}

const char *symbol_problem_text(SymbolProblem problem)
{
    return PROBLEMS[problem].text;
}
