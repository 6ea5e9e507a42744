/* An extension module whose frames lie between Python's, and above them. */
#define Py_LIMITED_API 0x03080000
#include <Python.h>

static PyObject *native_call(PyObject *module, PyObject *function)
{
    PyObject *volatile result = PyObject_CallObject(function, NULL); /* no tail call */
    return result;
}

static PyObject *native_burn(PyObject *module, PyObject *unused)
{
    for (volatile unsigned count = 0;;)
        count++;
    return NULL;
}

static PyMethodDef methods[] = {
    {"call", native_call, METH_O},
    {"burn", native_burn, METH_NOARGS},
    {NULL},
};

PyMODINIT_FUNC PyInit_native(void)
{
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", .m_methods = methods};
    return PyModule_Create(&module);
}
