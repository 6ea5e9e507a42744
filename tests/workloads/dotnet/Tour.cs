// Goes up and down one chain of calls with each kind of frame, for a debugger to step through. It
// prints the runtime's trace at the chain's end, and then calls getpgrp once and getppid each round.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

interface IStop { int Visit(); }

unsafe class Tour : IStop
{
    const int WarmRounds = 60_000; // enough for the loop to be replaced as it runs
    static bool printing;
    static int sink;
    static object kept;
    static IStop stop;
    static string[] words;
    static Predicate<string> test;

    [DllImport("libc.so.6")] static extern int getppid();
    [DllImport("libc.so.6")] static extern int getpgrp();

    [MethodImpl(NoInlining)]
    static int End()
    {
        if (printing) Trace.Print();
        return getppid() + 1;
    }

    [MethodImpl(NoInlining)]
    static int Allocating(int size)
    {
        byte* bytes = stackalloc byte[size];
        bytes[0] = 1;
        return End() + bytes[0];
    }

    struct Large { public fixed long Words[700]; }

    [MethodImpl(NoInlining), SkipLocalsInit]
    static int LargeFrame()
    {
        Large large;
        large.Words[sink & 7] = 1;
        return Allocating(16) + (int)large.Words[0];
    }

    static bool Called(string word) => LargeFrame() < 0;

    [MethodImpl(NoInlining)]
    public int Visit()
    {
        return Array.FindIndex(words, 0, 1, test) + 1;
    }

    [MethodImpl(NoInlining)] static int Bare(IStop next) => next.Visit() + 1;

    [MethodImpl(NoInlining)]
    static long Saving(long a, long b, long c, double d)
    {
        kept = words;
        return Bare(stop) * a + b * c + (long)(d * sink);
    }

    [MethodImpl(NoInlining)]
    static void Rounds()
    {
        for (long round = 0; ; round++)
        {
            printing = round == WarmRounds;
            if (round == WarmRounds + 1) sink += getpgrp();
            sink += (int)Saving(round, sink, 3, round);
        }
    }

    static void Main()
    {
        (stop, words, test) = (new Tour(), ["tea"], Called);
        Rounds();
        sink++;
    }
}
