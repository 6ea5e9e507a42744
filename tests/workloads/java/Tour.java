import java.util.Arrays;

/**
 * Goes down and up one chain of calls, twice, for a debugger to step through. Before each tour it
 * prints the JVM's own stack at the chain's end, and calls totalMemory; the chain ends in freeMemory.
 * The flags in tests/replay/scenes/hotspot.py give each method the tier that its name says.
 */
public class Tour {
    static final Runtime RUNTIME = Runtime.getRuntime();
    static boolean reporting;

    static long report() {
        StackTraceElement[] trace = new Throwable().getStackTrace();
        for (StackTraceElement each : Arrays.copyOfRange(trace, 1, trace.length))
            System.out.print(each.getClassName() + "." + each.getMethodName() + ":" + each.getLineNumber() + " ");
        System.out.println();
        return RUNTIME.totalMemory();
    }

    static long interpretedLeaf() {
        return reporting ? report() : RUNTIME.freeMemory();
    }

    interface Stage {
        long optimised(long value);
    }

    /** With three kinds of receiver, calls go through the stubs for interfaces and for classes. */
    static class First implements Stage {
        @Override
        public long optimised(long value) {
            return inlined(value) + 1;
        }

        long optimisedToo() {
            return interpretedLeaf() + 2;
        }
    }

    static class Second extends First {
        @Override
        long optimisedToo() {
            return 3;
        }
    }

    static class Third extends First {
        @Override
        long optimisedToo() {
            return 4;
        }
    }

    static final First[] STAGES = {new First(), new Second(), new Third()};

    static long inlined(long value) {
        return STAGES[(int) value].optimisedToo() + 5;
    }

    static long quick(Stage stage, long value) {
        return stage.optimised(value) + 7;
    }

    static void interpretedTour(boolean compiled) {
        for (int round = 0; round < 3; round++) {
            reporting = round == 0;
            long result = compiled ? quick(STAGES[0], 0) : interpretedLeaf();
        }
    }

    /** A virtual thread that resumes gets only its innermost frames back from the heap. */
    static long climb(int depth, boolean last) {
        if (depth > 0) return climb(depth - 1, last) + 1;
        if (!last) return 0;
        Thread.yield();
        reporting = true;
        while (interpretedLeaf() != 0 && reporting) reporting = false;
        return 0;
    }

    static class Climber implements Runnable {
        @Override
        public void run() {
            climb(70, true);
        }
    }

    static void interpretedClimb() throws Exception {
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, new Climber())).join();
    }

    static void interpretedWarmUp() {
        for (int i = 0; i < 30_000; i++) STAGES[0].optimised(i % 3);
        for (int i = 0; i < 600; i++) quick(STAGES[i % 3], i % 3);
        for (int i = 0; i < 300; i++) climb(70, false);
    }

    public static void main(String[] arguments) throws Exception {
        interpretedTour(false);
        interpretedWarmUp();
        interpretedTour(true);
        interpretedClimb();
    }
}
