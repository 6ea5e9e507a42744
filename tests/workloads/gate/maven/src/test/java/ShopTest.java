import static org.junit.Assert.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.Test;

/** Five steps of equal cost. The one that SLOW names does 30% more work. */
public class ShopTest {
    static int parse(int rounds) {
        int sum = 0;
        for (int i = 0; i < rounds; i++) sum = (sum * 31 + i) % 1000003;
        return sum;
    }

    static int price(int rounds) {
        int sum = 0;
        for (int i = 0; i < rounds; i++) sum = (sum * 37 + i) % 1000003;
        return sum;
    }

    static int tax(int rounds) {
        int sum = 0;
        for (int i = 0; i < rounds; i++) sum = (sum * 41 + i) % 1000003;
        return sum;
    }

    static int render(int rounds) {
        int sum = 0;
        for (int i = 0; i < rounds; i++) sum = (sum * 43 + i) % 1000003;
        return sum;
    }

    static int sign(int rounds) {
        int sum = 0;
        for (int i = 0; i < rounds; i++) sum = (sum * 47 + i) % 1000003;
        return sum;
    }

    static int rounds(String step) {
        return step.equals(System.getenv("SLOW")) ? 1_040_000 : 800_000;
    }

    static void orders(int count) {
        for (int order = 0; order < count; order++) {
            assertTrue(parse(rounds("parse")) >= 0);
            assertTrue(price(rounds("price")) >= 0);
            assertTrue(tax(rounds("tax")) >= 0);
            assertTrue(render(rounds("render")) >= 0);
            assertTrue(sign(rounds("sign")) >= 0);
        }
    }

    @Test
    public void servesOrders() throws Exception {
        orders(5);
        String start = System.getenv("KILN_START_FILE");
        if (start != null) Files.writeString(Path.of(start), "");
        orders(100);
    }
}
