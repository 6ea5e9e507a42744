/* The symbols by which CPython is recognised and read. */
#pragma once

#define PYTHON_EXPORTS(X)                                                                          \
    X(Py_GetVersion)                                                                               \
    X(Py_Version)                                                                                  \
    X(Py_NewRef)                                                                                   \
    X(PyCMethod_New)                                                                               \
    X(PyCode_Type)                                                                                 \
    X(_PyRuntime)                                                                                  \
    X(_PyEval_EvalFrameDefault)                                                                    \
    X(PyCode_NewWithPosOnlyArgs)                                                                   \
    X(_Py_ForgetReference)
