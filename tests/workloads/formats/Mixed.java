/** Computes, allocates, sleeps and contends for a lock, for a number of seconds. */
public class Mixed {
    static final Object LOCK = new Object();
    static volatile Object kept;
    static volatile long result;

    static void compute() {
        long x = 1;
        for (int i = 0; i < 20_000_000; i++) x = x * 31 + (x >> 7) + i;
        result = x;
    }

    static void allocate() {
        for (int i = 0; i < 2000; i++) kept = new byte[16384];
    }

    static void holdLock() {
        synchronized (LOCK) {
            try {
                Thread.sleep(30);
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
        java.util.concurrent.locks.LockSupport.parkNanos(1_000_000);
    }

    public static void main(String[] arguments) {
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        for (int i = 0; i < 2; i++) {
            Thread waiter = new Thread(() -> { while (true) holdLock(); }, "waiter");
            waiter.setDaemon(true);
            waiter.start();
        }
        for (int round = 0; round < 10 || System.nanoTime() < end; round++) {
            compute();
            allocate();
        }
    }
}
