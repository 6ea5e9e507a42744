// Spends 70% of its time in one method and 30% in another: on the CPU with `cpu`, asleep with `wall`.
// A second argument ends it after that many seconds of CPU time.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading;

static class Split
{
    static long sink;
    static bool sleeps;

    static void Spend(int parts)
    {
        if (sleeps)
        {
            Thread.Sleep(10 * parts);
            return;
        }
        long value = sink;
        for (long i = 0; i < 100_000L * parts; i++) value = value * 31 + (value >>> 7) + i;
        sink = value;
    }

    // The runtime keeps no record of what it inlines, and a last call would become a jump.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Seventy()
    {
        Spend(7);
        sink++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Thirty()
    {
        Spend(3);
        sink++;
    }

    static void Main(string[] arguments)
    {
        sleeps = arguments[0] == "wall";
        Console.WriteLine("ready");
        while (arguments.Length < 2 ||
            Process.GetCurrentProcess().TotalProcessorTime.TotalSeconds < int.Parse(arguments[1]))
        {
            Seventy();
            Thirty();
        }
    }
}
