// Runs the shape that each line of its input names, until the next line. A shape ends in Stay,
// which prints the runtime's own trace and keeps that stack.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Kiln;

static unsafe class Shapes
{
    static readonly BlockingCollection<string> orders = new();
    static volatile bool leaving;
    static bool asleep;
    static long sink;

    [MethodImpl(NoInlining)]
    public static int Stay()
    {
        if (leaving) return 0;
        Trace.Print();
        while (!leaving)
            if (asleep) Thread.Sleep(20); else sink++;
        return 1;
    }

    // Once optimised, these keep no frame pointer.
    [MethodImpl(NoInlining)] static int Inner() => Stay() + 1;
    [MethodImpl(NoInlining)] static int Middle() => Inner() + 1;
    [MethodImpl(NoInlining)] static int Chain() => Middle() + 1;

    static int Sleeping()
    {
        asleep = true;
        Chain();
        asleep = false;
        return 0;
    }

    // Its loop is replaced while it runs.
    static int Looping()
    {
        for (int i = 0; i < 1_000_000; i++)
        {
            sink += i;
            if (i == 900_000)
                sink += Chain();
        }
        return 0;
    }

    [MethodImpl(NoInlining)]
    static int Allocating(int size)
    {
        byte* bytes = stackalloc byte[size];
        bytes[size - 1] = 1;
        return Chain() + bytes[size - 1];
    }

    struct Large { public fixed long Words[5000]; }

    [MethodImpl(NoInlining)]
    static int LargeFrame()
    {
        Large large;
        large.Words[sink & 7] = 1;
        return Allocating(3000) + (int)large.Words[0];
    }

    [MethodImpl(NoInlining)]
    static int Recursing(int depth) => (depth == 0 ? Stay() : Recursing(depth - 1)) + 1;

    class Box<T>
    {
        public class Lid<U>
        {
            [MethodImpl(NoInlining)]
            public int Open<V>(V key) => Stay() + 1;
        }

        [MethodImpl(NoInlining)]
        public static int Pack<W>() => new Lid<W>().Open(default(T)) + 1;
    }

    static int Generic() => Box<string>.Pack<int>() + 1;

    // The framework's precompiled code, with and without type arguments.
    static int Precompiled()
    {
        var words = new List<string> { "b", "a", "c" };
        var lazy = new Lazy<object>(() => Enumerable.Range(0, 1).Sum(_ => Stay()));
        words.Sort((a, b) => lazy.Value.GetHashCode());
        return 0;
    }

    static IEnumerable<int> Counting()
    {
        yield return 1;
        yield return Stay();
    }

    static int Iterating()
    {
        int sum = 0;
        foreach (int each in Counting())
            sum += each;
        return sum;
    }

    [MethodImpl(NoInlining)] static void Throw() => throw new InvalidOperationException();

    static int Catching()
    {
        try
        {
            Throw();
        }
        catch (InvalidOperationException)
        {
            sink += Chain();
        }
        return 0;
    }

    [DllImport("libc")]
    static extern void qsort(int* items, nint count, nint size, delegate* unmanaged<int*, int*, int> compare);

    [UnmanagedCallersOnly]
    static int Compare(int* a, int* b) => Chain();

    static int Native()
    {
        int* items = stackalloc int[2];
        qsort(items, 2, sizeof(int), &Compare);
        return items[0];
    }

    // A method that calls the one of this class with the name `callee`.
    static Func<int> Emit(string name, string callee)
    {
        var method = new DynamicMethod(name, typeof(int), null, typeof(Shapes));
        var code = method.GetILGenerator();
        code.Emit(OpCodes.Call, typeof(Shapes).GetMethod(callee));
        code.Emit(OpCodes.Ldc_I4_1);
        code.Emit(OpCodes.Add);
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<int>>();
    }

    static int Emitted() => Emit("MadeAtRunTime", nameof(Stay))() + 1;

    static string PathOf(string plugin) => Path.Combine(AppContext.BaseDirectory, plugin + ".dll");

    static Func<long, Action, long> WorkOf(Assembly plugin) =>
        plugin.GetExportedTypes()[0].GetMethod("Work").CreateDelegate<Func<long, Action, long>>();

    static int Collectible() =>
        (int)WorkOf(new AssemblyLoadContext(null, true).LoadFromAssemblyPath(PathOf("Lemon")))(0, () => sink += Stay());

    static int FromBytes() =>
        (int)WorkOf(Assembly.Load(File.ReadAllBytes(PathOf("Apple"))))(0, () => sink += Stay());

    [MethodImpl(NoInlining)]
    public static int Burn()
    {
        long value = sink;
        for (long i = 0; i < 2_000_000; i++) value = value * 31 + (value >>> 7) + i;
        return (int)value;
    }

    [MethodImpl(NoInlining)]
    static void Visit(string plugin)
    {
        var context = new AssemblyLoadContext(null, true);
        sink += WorkOf(context.LoadFromAssemblyPath(PathOf(plugin)))(2_000_000, () => { });
        context.Unload();
        sink += Emit(plugin + ".Emitted", nameof(Burn))();
    }

    static void Collect()
    {
        for (int i = 0; i < 4; i++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    [MethodImpl(NoInlining)] static void VisitApple() { Visit("Apple"); Collect(); sink++; }
    [MethodImpl(NoInlining)] static void VisitLemon() { Visit("Lemon"); Collect(); sink++; }

    // Each plugin's code is freed, and the other's takes its place.
    static int Churning()
    {
        var kept = Emit("KeepsItsHeap", nameof(Burn));
        sink += kept();
        Console.WriteLine();
        while (!leaving)
        {
            VisitApple();
            VisitLemon();
        }
        return kept();
    }

    static void Listen()
    {
        for (string line; (line = Console.ReadLine()) != null; orders.Add(line))
            leaving = true;
        Environment.Exit(0);
    }

    static void Main()
    {
        var shapes = new Dictionary<string, Func<int>>
        {
            ["chain"] = Chain, ["sleeping"] = Sleeping, ["looping"] = Looping,
            ["large"] = LargeFrame, ["deep"] = () => Recursing(300), ["generic"] = Generic,
            ["precompiled"] = Precompiled, ["iterator"] = Iterating, ["catch"] = Catching,
            ["native"] = Native, ["emitted"] = Emitted, ["collectible"] = Collectible,
            ["bytes"] = FromBytes, ["churn"] = Churning, ["async"] = () => Orders.Serve().Result,
        };
        new Thread(Listen).Start();
        foreach (string order in orders.GetConsumingEnumerable())
        {
            leaving = false;
            shapes[order]();
        }
    }
}

static class Orders
{
    static async Task<int> Price<T>(T item)
    {
        await Task.CompletedTask;
        return Shapes.Stay() + 1;
    }

    public static async Task<int> Serve()
    {
        await Task.Yield();
        Func<Task<int>> ask = async () => await Price("tea");
        return await ask();
    }
}
