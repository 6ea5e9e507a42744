/* Joins Guest.java and host.py in one process. It starts whichever runtime is not there yet, from
 * $LIBPYTHON or $LIBJVM. */
#include <dlfcn.h>
#include <jni.h>
#include <stdlib.h>

#define FUNCTION(library, name, type) ((type)dlsym(library, name))

void call_java(const char *method);
void Java_Guest_python(JNIEnv *java, jclass class, jstring code);

static JNIEnv *this_java; /* one thread does it all */

static void start_java(void)
{
    JavaVM *machine;
    JavaVMInitArgs arguments = {JNI_VERSION_1_8, 1, &(JavaVMOption){getenv("JAVA_CLASSES")}};
    FUNCTION(dlopen(getenv("LIBJVM"), RTLD_NOW), "JNI_CreateJavaVM", typeof(&JNI_CreateJavaVM))
    (&machine, (void **)&this_java, &arguments);
}

void call_java(const char *method)
{
    if (!this_java)
        start_java();
    JNIEnv *java = this_java;
    jclass class = (*java)->FindClass(java, "Guest");
    (*java)->CallStaticVoidMethod(java, class,
                                  (*java)->GetStaticMethodID(java, class, method, "()V"));
    (*java)->DeleteLocalRef(java, class);
}

void Java_Guest_python(JNIEnv *java, jclass class, jstring code)
{
    static void *python;
    this_java = java;
    if (!python) {
        python = dlopen(getenv("LIBPYTHON"), RTLD_NOW | RTLD_GLOBAL); /* or else the program */
        FUNCTION(python, "Py_Initialize", void (*)(void))();
    }
    const char *text = (*java)->GetStringUTFChars(java, code, NULL);
    int state = FUNCTION(python, "PyGILState_Ensure", int (*)(void))();
    if (FUNCTION(python, "PyRun_SimpleString", int (*)(const char *))(text))
        exit(1);
    FUNCTION(python, "PyGILState_Release", void (*)(int))(state);
    (*java)->ReleaseStringUTFChars(java, code, text);
}
