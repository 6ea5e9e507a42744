/** Calls Python and is called by it, through tests/runtimes/python_bridge.c. */
public class Guest {
    static volatile long sink;

    static native void python(String code);

    static void spin() {
        for (long i = 0; i < 100_000; i++) sink += i;
    }

    static void middle() {
        python("inner()");
    }

    static void load() {
        System.load(System.getenv("BRIDGE"));
    }

    public static void main(String[] arguments) {
        load();
        python("exec(compile(open('host.py').read(), 'host.py', 'exec'))");
    }
}
