// Built twice, into assemblies that differ in nothing but their names.
using System;

#if APPLE
public static class Apple
#else
public static class Lemon
#endif
{
    public static long Work(long rounds, Action then)
    {
        long value = 1;
        for (long i = 0; i < rounds; i++) value = value * 31 + (value >>> 7) + i;
        then();
        return value;
    }
}
