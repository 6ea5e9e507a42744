import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.LongUnaryOperator;
import java.util.zip.Deflater;

/** Java stacks that are known beforehand. Each line of input names the next shape to run. */
public class Shapes {
    static volatile String shape = "";
    static volatile long sink;

    /** Dividing is slow, so little time is left for what follows the loop's safepoint. */
    static long spin(long value) {
        for (long i = 0; i < 4_000; i++) value = value * 31 + ~value / (value >>> 40 | 1) + i; // line: spin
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
            byte[] bytes = Files.readAllBytes(Paths.get(getSystemResource(model.getName() + ".class").toURI()));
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

    static class Node {
        Node left, right;
    }

    static Node grow(int depth) {
        Node node = new Node();
        if (depth > 0) node.left = grow(depth - 1);
        if (depth > 0) node.right = grow(depth - 1);
        return node;
    }

    static void mirror(Node node) {
        Node left = node.left;
        if (left == null) return;
        node.left = node.right;
        node.right = left;
        mirror(node.left);
        mirror(node.right);
    }

    /** Keeps the collector at work, and loads and stores old references through its barriers. */
    static void garbage() {
        Node[] forest = new Node[256];
        for (int i = 0; i < forest.length; i++) forest[i] = grow(10);
        for (int i = 0; shape.equals("garbage"); i = (i + 1) % forest.length) {
            forest[i] = grow(10);
            mirror(forest[(i * 7) % forest.length]);
        }
    }

    /** Each level yields, so it resumes with its callers still frozen in the heap. */
    static long climb(int depth) {
        long value = depth == 0 ? 0 : climb(depth - 1); // line: climb
        if (depth % 8 == 0) Thread.yield();
        return depth == 0 ? spin(spin(spin(spin(value)))) : value + 1; // line: summit
    }

    static void climber() {
        while (shape.equals("virtual")) sink = climb(150); // line: climber
    }

    static void virtual() throws Exception {
        Runnable task = Shapes::climber;
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
    }

    static void listen() {
        java.util.Scanner lines = new java.util.Scanner(System.in);
        while (lines.hasNextLine()) shape = lines.nextLine();
        System.exit(0);
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 0) shape = arguments[0];
        else new Thread(Shapes::listen).start();
        // Java 8 gives its threads no names that the kernel knows.
        Files.write(Paths.get("/proc/thread-self/comm"), "shapes".getBytes());
        System.out.println("ready");
        while (true) {
            String next = shape;
            if (next.equals("chain")) chain();
            else if (next.equals("calls")) calls();
            else if (next.equals("jni")) jni();
            else if (next.equals("kernel")) kernel();
            else if (next.equals("deoptimised")) deoptimised();
            else if (next.equals("reuse")) reuse();
            else if (next.equals("churn")) churn();
            else if (next.equals("reload")) reload();
            else if (next.equals("deep")) deep();
            else if (next.equals("garbage")) garbage();
            else if (next.equals("virtual")) virtual();
            else Thread.sleep(10);
        }
    }
}
