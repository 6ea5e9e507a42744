/** Spends 70% of its time in one method and 30% in another: on the CPU with `cpu`, asleep with `wall`. */
public class Split {
    static volatile long sink;
    static boolean sleeps;

    static void spend(int parts) throws InterruptedException {
        if (sleeps) {
            Thread.sleep(10L * parts);
            return;
        }
        long value = sink;
        for (long i = 0; i < 100_000L * parts; i++) value = value * 31 + (value >>> 7) + i;
        sink = value;
    }

    static void seventy() throws InterruptedException {
        spend(7);
    }

    static void thirty() throws InterruptedException {
        spend(3);
    }

    public static void main(String[] arguments) throws InterruptedException {
        sleeps = arguments[0].equals("wall");
        System.out.println("ready");
        while (true) {
            seventy();
            thirty();
        }
    }
}
