/* Prints the offsets that agent/runtimes/python/python_layouts.c holds, from one CPython's own
 * headers:
 *
 *     cc -I PREFIX/include/python3.N -I PREFIX/include/python3.N/internal python_layout.c */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <pycore_interp.h>
#include <pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <pycore_frame.h>
#endif

#define SHOW(name, type, member) printf(".%s = %zu, ", #name, offsetof(type, member))

int main(void)
{
#if PY_MINOR_VERSION >= 13
    SHOW(first_interpreter, _PyRuntimeState, debug_offsets.runtime_state.interpreters_head);
    SHOW(next_interpreter, _PyRuntimeState, debug_offsets.interpreter_state.next);
    SHOW(first_thread, _PyRuntimeState, debug_offsets.interpreter_state.threads_head);
    SHOW(thread_frame, PyThreadState, current_frame);
#else
    SHOW(first_interpreter, _PyRuntimeState, interpreters.head);
    SHOW(next_interpreter, PyInterpreterState, next);
#endif
    SHOW(next_thread, PyThreadState, next);
    SHOW(thread_id, PyThreadState, thread_id);
    SHOW(code_file, PyCodeObject, co_filename);
    SHOW(code_first_line, PyCodeObject, co_firstlineno);
    SHOW(
        ascii_data,
        struct {
            PyASCIIObject head;
            char data;
        },
        data);
    SHOW(
        unicode_data,
        struct {
            PyCompactUnicodeObject head;
            char data;
        },
        data);
#if PY_MINOR_VERSION <= 10
    SHOW(first_thread, PyInterpreterState, tstate_head);
    SHOW(thread_frame, PyThreadState, frame);
    SHOW(frame_caller, PyFrameObject, f_back);
    SHOW(frame_code, PyFrameObject, f_code);
    SHOW(frame_position, PyFrameObject, f_lasti);
    SHOW(code_name, PyCodeObject, co_name);
#else
    SHOW(frame_caller, _PyInterpreterFrame, previous);
    SHOW(code_name, PyCodeObject, co_qualname);
    SHOW(code_instructions, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 9
    SHOW(code_lines, PyCodeObject, co_lnotab);
#else
    SHOW(code_lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION == 10
    SHOW(thread_cframe, PyThreadState, cframe);
    SHOW(cframe_caller, CFrame, previous);
#elif PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    SHOW(first_thread, PyInterpreterState, threads.head);
    SHOW(thread_cframe, PyThreadState, cframe);
    SHOW(cframe_caller, _PyCFrame, previous);
    SHOW(cframe_frame, _PyCFrame, current_frame);
    SHOW(frame_code, _PyInterpreterFrame, f_code);
    SHOW(frame_position, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    SHOW(frame_code, _PyInterpreterFrame, f_executable);
    SHOW(frame_position, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
    SHOW(frame_entry, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
    SHOW(frame_entry, _PyInterpreterFrame, owner);
#endif
    puts("");
    return 0;
}
