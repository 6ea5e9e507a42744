import java.util.Random;
import java.util.zip.Deflater;

/** Works in a native method for some seconds, below a method whose name starts past U+FFFF. */
public class Packer {
    static void \uD842\uDFB7\u7530_pack(byte[] data) {
        Deflater deflater = new Deflater(9);
        deflater.setInput(data);
        deflater.finish();
        deflater.deflate(new byte[2 * data.length]);
        deflater.end();
    }

    public static void main(String[] arguments) {
        byte[] data = new byte[1 << 20];
        new Random(1).nextBytes(data);
        System.out.println("started");
        long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
        for (int round = 0; round < 50 || System.nanoTime() < end; round++) {
            \uD842\uDFB7\u7530_pack(data);
        }
    }
}
