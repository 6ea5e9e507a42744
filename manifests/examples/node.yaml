# A small Node.js service on the official image, with no flag, which keeps itself busy.
#
#   kubectl apply -f manifests/examples/node.yaml
#   kubectl kiln top deploy/node-shop
apiVersion: v1
kind: ConfigMap
metadata:
  name: node-shop
data:
  shop.js: |
    const http = require("node:http");

    class Catalogue {
      stock(count) {
        this.items = Array.from({ length: count }, function describe(_, id) {
          return `item-${(id * 7919) % count} costs ${Math.ceil(Math.random() * 9999)} cents`;
        });
      }

      sort() {
        this.items.sort(function byName(left, right) {
          return left.localeCompare(right);
        });
      }

      bargains() {
        return this.items.filter(function isCheap(item) {
          return /costs \d{1,3} cents$/.test(item);
        });
      }
    }

    function serve(request, response) {
      const catalogue = new Catalogue();
      catalogue.stock(3000);
      catalogue.sort();
      response.end(JSON.stringify(catalogue.bargains()));
    }

    function visit() {
      http.get("http://127.0.0.1:8080", (answer) => answer.resume().on("end", pause));
    }

    function pause() {
      setTimeout(visit, 50);
    }

    http.createServer(serve).listen(8080, visit);
    process.on("SIGTERM", () => process.exit());
---
apiVersion: v1
kind: Service
metadata:
  name: node-shop
spec:
  selector: {app: node-shop}
  ports: [{port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: node-shop
spec:
  selector:
    matchLabels: {app: node-shop}
  template:
    metadata:
      labels: {app: node-shop, app.kubernetes.io/version: "1.0"}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shop
          image: docker.io/library/node:24-slim
          command: [node, /app/shop.js]
          volumeMounts: [{name: app, mountPath: /app}]
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {cpu: 250m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: app
          configMap: {name: node-shop}
