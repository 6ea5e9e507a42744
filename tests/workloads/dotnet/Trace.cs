// The runtime's own account of a stack, spelt as the manual says that Kiln spells it.
using System;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;

static class Trace
{
    const BindingFlags Declared = BindingFlags.DeclaredOnly | BindingFlags.Public |
        BindingFlags.NonPublic | BindingFlags.Static | BindingFlags.Instance;

    static string Parameters(Type[] types) =>
        types.Length == 0 ? "" : $"<{string.Join(",", types.Select(type => type.Name))}>";

    static string Name(Type type)
    {
        type = type.IsGenericType ? type.GetGenericTypeDefinition() : type;
        var outer = type.DeclaringType;
        var own = type.GetGenericArguments()[(outer?.GetGenericArguments().Length ?? 0)..];
        var scope = outer == null ? type.Namespace : Name(outer);
        return (scope == null ? "" : scope + ".") + type.Name.Split('`')[0] + Parameters(own);
    }

    public static string Name(MethodBase method)
    {
        if (method.DeclaringType == null) return method.Name;
        if (method.Name == "MoveNext")
            method = method.DeclaringType.DeclaringType?.GetMethods(Declared).FirstOrDefault(each =>
                each.GetCustomAttribute<StateMachineAttribute>()?.StateMachineType.MetadataToken ==
                method.DeclaringType.MetadataToken) ?? method;
        method = method.Module.ResolveMethod(method.MetadataToken, null, null);
        var parameters = method.IsGenericMethod ? Parameters(method.GetGenericArguments()) : "";
        return $"{Name(method.DeclaringType)}.{method.Name}{parameters}";
    }

    // Prints `name:line` for the caller and all its callers, outermost first.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Print() => Console.WriteLine(string.Join(";",
        new StackTrace(1, true).GetFrames().Reverse()
            .Select(frame => $"{Name(frame.GetMethod())}:{frame.GetFileLineNumber()}")));
}
