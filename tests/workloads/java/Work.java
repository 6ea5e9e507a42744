import java.io.ByteArrayOutputStream;
import java.io.OutputStream;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import javax.tools.ToolProvider;

/**
 * Real work from the JDK's own code, for benchmarks. Arguments: a Java source file, a folder for
 * output, and async-profiler's library. A line of input is `javac N` or `library N` for N rounds,
 * or `profiler COMMAND`; the answer is the seconds that it took.
 */
public class Work {
    static volatile Object sink;

    static void javac(String source, String folder) {
        OutputStream quiet = new ByteArrayOutputStream();
        ToolProvider.getSystemJavaCompiler().run(null, quiet, quiet, "-proc:none", "-d", folder, source);
    }

    static void library(String text) {
        Map<String, Integer> counts = new HashMap<>();
        Matcher words = Pattern.compile("([A-Za-z]+|\\d+)\\W").matcher(String.join("", Collections.nCopies(20, text)));
        while (words.find()) counts.merge(words.group(1), 1, Integer::sum);
        List<String> lines = new TreeMap<>(counts).entrySet().stream()
                .map(entry -> String.format("%8d %s", entry.getValue(), entry.getKey()))
                .sorted()
                .collect(Collectors.toList());
        sink = BigInteger.valueOf(lines.size()).pow(3000).toString();
    }

    static void profiler(String library, String command) throws Exception {
        Class<?> type = Class.forName("one.profiler.AsyncProfiler");
        Object instance = type.getMethod("getInstance", String.class).invoke(null, library);
        type.getMethod("execute", String.class).invoke(instance, command);
    }

    public static void main(String[] arguments) throws Exception {
        String text = new String(Files.readAllBytes(Paths.get(arguments[0])));
        for (Scanner input = new Scanner(System.in); input.hasNext(); ) {
            String verb = input.next(), operand = input.next();
            long start = System.nanoTime();
            if (verb.equals("profiler")) {
                profiler(arguments[2], operand);
            } else {
                for (int round = Integer.parseInt(operand); round > 0; round--) {
                    if (verb.equals("javac")) javac(arguments[0], arguments[1]);
                    else library(text);
                }
            }
            System.out.println((System.nanoTime() - start) / 1e9);
        }
    }
}
