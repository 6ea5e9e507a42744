/* Prints the offsets that agent/runtimes/python/python_layouts.c holds, from one CPython's own
 * headers, and checks those that bpf/python.h takes to be the same in every version:
 *
 *     cc -I . -I PREFIX/include/python3.N -I PREFIX/include/python3.N/internal python_layout.c */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <pycore_pystate.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 9
#include <pycore_interp.h>
#include <pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <pycore_frame.h>
#endif

#include "bpf/python.h"

#define SHOW(name, type, member) printf(".%s = %zu, ", #name, offsetof(type, member))
#define PUBLISHED(name, member)                                                                    \
    printf(".%s = AT(%zu), ", #name, offsetof(_PyRuntimeState, debug_offsets.member))
#define SAME(offset, type, member) _Static_assert((offset) == offsetof(type, member), #member)

#define HEAD offsetof(PyObject, ob_type)

typedef struct _gc_runtime_state Collector;

SAME(PYTHON_THREAD_PREVIOUS, PyThreadState, prev);
SAME(PYTHON_THREAD_NEXT, PyThreadState, next);
SAME(PYTHON_THREAD_INTERPRETER, PyThreadState, interp);
SAME(PYTHON_GENERATION_COUNT, struct gc_generation, count);
SAME(HEAD + PYTHON_OBJECT_LENGTH, PyVarObject, ob_size);
SAME(HEAD + PYTHON_OBJECT_LENGTH, PyASCIIObject, length);
SAME(HEAD + PYTHON_STR_HASH, PyASCIIObject, hash);
SAME(HEAD + PYTHON_STR_STATE, PyASCIIObject, state);
SAME(HEAD + PYTHON_BYTES_DATA, PyBytesObject, ob_sval);
SAME(HEAD + PYTHON_TYPE_FLAGS, PyTypeObject, tp_flags);
SAME(offsetof(PyCodeObject, co_filename) + 8, PyCodeObject, co_name);
#ifdef Py_GIL_DISABLED
SAME(PYTHON_GC_BITS, PyObject, ob_gc_bits);
#endif
_Static_assert(PYTHON_GENERATION_BYTES == sizeof(struct gc_generation), "generation");
_Static_assert(PYTHON_GC_HEAD_BYTES == sizeof(PyGC_Head), "links");
_Static_assert(HEAD + PYTHON_STR_DATA(PY_MINOR_VERSION, 1) == sizeof(PyASCIIObject), "ASCII");
_Static_assert(HEAD + PYTHON_STR_DATA(PY_MINOR_VERSION, 0) == sizeof(PyCompactUnicodeObject),
               "str");

#if PY_MINOR_VERSION >= 13

static void show_layout(void)
{
    PUBLISHED(first_interpreter, runtime_state.interpreters_head);
    PUBLISHED(next_interpreter, interpreter_state.next);
    PUBLISHED(first_thread, interpreter_state.threads_head);
    PUBLISHED(collector, interpreter_state.gc);
    PUBLISHED(collecting, gc.collecting);
    PUBLISHED(thread_id, thread_state.thread_id);
    PUBLISHED(thread_frame, thread_state.current_frame);
    PUBLISHED(frame_caller, interpreter_frame.previous);
    PUBLISHED(frame_code, interpreter_frame.executable);
    PUBLISHED(frame_position, interpreter_frame.instr_ptr);
    PUBLISHED(frame_entry, interpreter_frame.owner);
    PUBLISHED(code_file, code_object.filename);
    PUBLISHED(code_name, code_object.qualname);
    PUBLISHED(code_first_line, code_object.firstlineno);
    PUBLISHED(code_lines, code_object.linetable);
    PUBLISHED(code_instructions, code_object.co_code_adaptive);
    PUBLISHED(object_type, pyobject.ob_type);
    PUBLISHED(free_threaded, free_threaded);
    SHOW(thread_status, PyThreadState, state);
#if PY_MINOR_VERSION >= 14
    PUBLISHED(frame_copy, interpreter_frame.tlbc_index);
    PUBLISHED(code_copies, code_object.co_tlbc);
#endif
#if PY_MINOR_VERSION >= 15
    PUBLISHED(thread_base_frame, thread_state.base_frame);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    SHOW(generations, Collector, young);
#else
    SHOW(generations, Collector, generations);
#endif
}

#else

static void show_layout(void)
{
    SHOW(first_interpreter, _PyRuntimeState, interpreters.head);
    SHOW(next_interpreter, PyInterpreterState, next);
    SHOW(collecting, Collector, collecting);
    SHOW(generations, Collector, generations);
    SHOW(thread_id, PyThreadState, thread_id);
    SHOW(code_file, PyCodeObject, co_filename);
    SHOW(code_first_line, PyCodeObject, co_firstlineno);
    SHOW(object_type, PyObject, ob_type);
#if PY_MINOR_VERSION == 8
    SHOW(collector, _PyRuntimeState, gc);
#else
    SHOW(collector, PyInterpreterState, gc);
#endif
#if PY_MINOR_VERSION <= 9
    SHOW(code_lines, PyCodeObject, co_lnotab);
#else
    SHOW(code_lines, PyCodeObject, co_linetable);
    SHOW(thread_cframe, PyThreadState, cframe);
#endif
#if PY_MINOR_VERSION <= 10
    SHOW(first_thread, PyInterpreterState, tstate_head);
    SHOW(thread_frame, PyThreadState, frame);
    SHOW(frame_caller, PyFrameObject, f_back);
    SHOW(frame_code, PyFrameObject, f_code);
    SHOW(frame_position, PyFrameObject, f_lasti);
    SHOW(code_name, PyCodeObject, co_name);
#else
    SHOW(first_thread, PyInterpreterState, threads.head);
    SHOW(cframe_caller, _PyCFrame, previous);
    SHOW(cframe_frame, _PyCFrame, current_frame);
    SHOW(frame_caller, _PyInterpreterFrame, previous);
    SHOW(frame_code, _PyInterpreterFrame, f_code);
    SHOW(frame_position, _PyInterpreterFrame, prev_instr);
    SHOW(code_name, PyCodeObject, co_qualname);
    SHOW(code_instructions, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 10
    SHOW(cframe_caller, CFrame, previous);
#elif PY_MINOR_VERSION == 11
    SHOW(frame_entry, _PyInterpreterFrame, is_entry);
#endif
#if PY_MINOR_VERSION == 12
    SHOW(frame_entry, _PyInterpreterFrame, owner);
    SHOW(thread_status, PyThreadState, _status);
#else
    SHOW(running_thread, _PyRuntimeState, gilstate.tstate_current);
#endif
}

#endif

int main(void)
{
    show_layout();
    puts("");
    return 0;
}
