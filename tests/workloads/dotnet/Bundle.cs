// Usage: Bundle ASSEMBLY HOST FOLDER. Packs a program and this runtime into one file, with the SDK's
// own code, as `dotnet publish -p:PublishSingleFile=true --self-contained` does.
using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

var name = Path.GetFileNameWithoutExtension(args[0]);
var scratch = Directory.CreateTempSubdirectory().FullName;
var host = Path.Combine(scratch, name);
var settings = host + ".runtimeconfig.json";
HostWriter.CreateAppHost(args[1], host, name + ".dll");
File.WriteAllText(settings, """
    {"runtimeOptions": {
      "includedFrameworks": [{"name": "Microsoft.NETCore.App", "version": "8.0.0"}],
      "configProperties": {"System.Globalization.Invariant": true}}}
    """);
var assemblies = Directory.GetFiles(RuntimeEnvironment.GetRuntimeDirectory(), "*.dll").Append(args[0]).ToList();
var listed = assemblies.Select(path => $"\"{Path.GetFileName(path)}\": {{}}");
var dependencies = host + ".deps.json";
File.WriteAllText(dependencies, $$"""
    {"runtimeTarget": {"name": "all"},
     "targets": {"all": {"app/1.0": {"runtime": { {{string.Join(",", listed)}} } } } },
     "libraries": {"app/1.0": {"type": "project", "serviceable": false, "sha512": ""} } }
    """);
var files = assemblies.Concat([host, settings, dependencies]);
new Bundler(name, args[2], targetFrameworkVersion: Environment.Version)
    .GenerateBundle(files.Select(path => new FileSpec(path, Path.GetFileName(path))).ToList());
Directory.Delete(scratch, true);
