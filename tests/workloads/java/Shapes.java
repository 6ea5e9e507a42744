import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.function.LongUnaryOperator;
import java.util.zip.Deflater;

/** Java stacks that are known beforehand. Each line of input names the next shape to run. */
public class Shapes {
    static volatile String shape = "";
    static volatile long sink;

    static long spin(long value) {
        for (long i = 0; i < 20_000; i++) value = value * 31 + (value >>> 7); // line: spin
        return value;
    }

    static long inner(long value) {
        return spin(value) + 1; // line: inner
    }

    static long outer(long value) {
        return inner(value) + 1; // line: outer
    }

    static void chain() {
        while (shape.equals("chain")) sink = outer(sink); // line: chain
    }

    /** So many small calls through an interface that the time is in stubs and prologues. */
    static void calls() {
        LongUnaryOperator[] steps = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x - 7};
        long[] from = new long[64], to = new long[64];
        while (shape.equals("calls")) {
            for (LongUnaryOperator step : steps) from[0] = step.applyAsLong(from[0]);
            System.arraycopy(from, 0, to, 0, (int) (from[0] & 63));
        }
    }

    static void jni() {
        byte[] data = new byte[1 << 16], packed = new byte[1 << 17];
        new java.util.Random(1).nextBytes(data);
        Deflater deflater = new Deflater();
        while (shape.equals("jni")) {
            deflater.reset();
            deflater.setInput(data);
            deflater.finish();
            deflater.deflate(packed);
        }
    }

    static void kernel() throws Exception {
        byte[] data = new byte[1 << 13];
        try (InputStream random = new java.io.FileInputStream("/dev/urandom")) {
            while (shape.equals("kernel")) sink = random.read(data);
        }
    }

    static class Base {
        long step(long value) {
            return value + 1;
        }
    }

    /** Loading this undoes code that was compiled for a Base with no subclass. */
    static class Late extends Base {
        @Override
        long step(long value) {
            return value + 2;
        }
    }

    static long doomed(Base base, Runnable[] work, int index) {
        work[index].run(); // line: doomed
        return base.step(sink);
    }

    static void undo() {
        try {
            Class.forName("Shapes$Late");
        } catch (ClassNotFoundException e) {
            throw new IllegalStateException(e);
        }
        while (shape.equals("deoptimised")) sink = spin(sink);
    }

    static void deoptimised() {
        Runnable[] work = {() -> {}, () -> {}, () -> {}, Shapes::undo};
        Base base = new Base();
        for (int i = 0; i < 300_000; i++) sink = doomed(base, work, i % 3);
        doomed(base, work, 3);
    }

    /** Copied under other names, each of which runs only below the host with its letter. */
    public static class TenantX implements LongUnaryOperator {
        @Override
        public long applyAsLong(long value) {
            for (long i = 0; i < 200; i++) value = value * 31 + (value >>> 7);
            return value;
        }
    }

    /** Its copies keep the class's name, as a script's do, and differ in a method's. */
    public static class Script implements LongUnaryOperator {
        static long stepX(long value) {
            for (long i = 0; i < 200; i++) value = value * 31 + (value >>> 7);
            return value;
        }

        @Override
        public long applyAsLong(long value) {
            return stepX(value);
        }
    }

    static class Loader extends ClassLoader {
        LongUnaryOperator copy(Class<?> model, char letter) throws Exception {
            byte[] bytes = getSystemResourceAsStream(model.getName() + ".class").readAllBytes();
            String text = new String(bytes, StandardCharsets.ISO_8859_1);
            text = text.replace("TenantX", "Tenant" + letter).replace("stepX", "step" + letter);
            bytes = text.getBytes(StandardCharsets.ISO_8859_1);
            Class<?> copy = defineClass(null, bytes, 0, bytes.length);
            return (LongUnaryOperator) copy.getConstructor().newInstance();
        }
    }

    static void hostA(LongUnaryOperator tenant, int calls) {
        for (int i = 0; i < calls; i++) sink = tenant.applyAsLong(sink);
    }

    static void hostB(LongUnaryOperator tenant, int calls) {
        for (int i = 0; i < calls; i++) sink = tenant.applyAsLong(sink);
    }

    static void takeTurns(Class<?> model, int calls) throws Exception {
        hostA(new Loader().copy(model, 'A'), calls);
        System.gc();
        hostB(new Loader().copy(model, 'B'), calls);
        System.gc();
    }

    static void reuse() throws Exception {
        while (shape.equals("reuse")) takeTurns(TenantX.class, 100_000);
    }

    static void churn() throws Exception {
        while (shape.equals("churn")) takeTurns(TenantX.class, 500);
    }

    static void reload() throws Exception {
        while (shape.equals("reload")) takeTurns(Script.class, 5_000);
    }

    static long descend(int depth) {
        return depth == 0 ? spin(sink) : descend(depth - 1) + 1;
    }

    static void deep() {
        while (shape.equals("deep")) sink = descend(300);
    }

    static void listen() {
        java.util.Scanner lines = new java.util.Scanner(System.in);
        while (lines.hasNextLine()) shape = lines.nextLine();
        System.exit(0);
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 0) shape = arguments[0];
        else new Thread(Shapes::listen).start();
        System.out.println("ready");
        while (true) {
            switch (shape) {
                case "chain" -> chain();
                case "calls" -> calls();
                case "jni" -> jni();
                case "kernel" -> kernel();
                case "deoptimised" -> deoptimised();
                case "reuse" -> reuse();
                case "churn" -> churn();
                case "reload" -> reload();
                case "deep" -> deep();
                default -> Thread.sleep(10);
            }
        }
    }
}
