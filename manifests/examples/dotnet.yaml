# A small ASP.NET Core service on the official image, with no flag or variable. It keeps itself busy.
# The SDK's image builds it as the pod starts, and leaves the PDB beside it that gives Kiln its lines.
#
#   kubectl apply -f manifests/examples/dotnet.yaml
#   kubectl kiln top deploy/dotnet-shop
apiVersion: v1
kind: ConfigMap
metadata:
  name: dotnet-shop
data:
  Shop.csproj: |
    <Project Sdk="Microsoft.NET.Sdk.Web">
      <PropertyGroup>
        <TargetFramework>net10.0</TargetFramework>
        <ImplicitUsings>enable</ImplicitUsings>
        <UseAppHost>false</UseAppHost>
        <NuGetAudit>false</NuGetAudit>
      </PropertyGroup>
    </Project>
  Shop.cs: |
    var builder = WebApplication.CreateBuilder(args);
    builder.Logging.SetMinimumLevel(LogLevel.Warning);
    var app = builder.Build();
    app.MapGet("/", Catalogue.BargainsAsync);
    await app.StartAsync();

    using var client = new HttpClient();
    while (!app.Lifetime.ApplicationStopping.IsCancellationRequested)
    {
        await client.GetStringAsync("http://127.0.0.1:8080");
        await Task.Delay(50);
    }

    record Item(string Name, int Cents);

    static class Catalogue
    {
        static List<Item> Stock(int count) => Enumerable.Range(0, count)
            .Select(_ => new Item($"item-{Random.Shared.Next()}", Random.Shared.Next(9999))).ToList();

        public static async Task<List<Item>> BargainsAsync()
        {
            var items = await Task.Run(() => Stock(5000));
            items.Sort((left, right) => string.CompareOrdinal(left.Name, right.Name));
            return items.FindAll(item => item.Cents < 1000);
        }
    }
---
apiVersion: v1
kind: Service
metadata:
  name: dotnet-shop
spec:
  selector: {app: dotnet-shop}
  ports: [{port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dotnet-shop
spec:
  selector:
    matchLabels: {app: dotnet-shop}
  template:
    metadata:
      labels: {app: dotnet-shop, app.kubernetes.io/version: "1.0"}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: build
          image: mcr.microsoft.com/dotnet/sdk:10.0
          command:
            - sh
            - -ec
            - mkdir -p /tmp/shop; cd /tmp/shop; cp /src/Shop.* .; dotnet build -c Release -o /app
          env:
            - {name: HOME, value: /tmp}
            - {name: DOTNET_CLI_TELEMETRY_OPTOUT, value: "1"}
          volumeMounts: [{name: source, mountPath: /src}, {name: app, mountPath: /app}]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      containers:
        - name: shop
          image: mcr.microsoft.com/dotnet/aspnet:10.0
          command: [dotnet, /app/Shop.dll]
          workingDir: /app
          volumeMounts: [{name: app, mountPath: /app, readOnly: true}]
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: 500m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: source
          configMap: {name: dotnet-shop}
        - name: app
          emptyDir: {}
