import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;

/** A service that runs under Pyroscope's agent. It works until it is ended. */
public class Shop {
    static volatile long sum;

    static void spin() {
        for (int i = 0; i < 2_000_000; i++) sum += i;
    }

    public static void main(String[] arguments) throws Exception {
        while (true) {
            Pyroscope.LabelsWrapper.run(new LabelsSet("route", "cart"), Shop::spin);
            Thread.sleep(10);
        }
    }
}
