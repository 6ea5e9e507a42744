# A small PHP service on the official image, with no flag or extension, and a client that keeps it busy.
#
#   kubectl apply -f manifests/examples/php.yaml
#   kubectl kiln top deploy/php-shop
apiVersion: v1
kind: ConfigMap
metadata:
  name: php-shop
data:
  index.php: |
    <?php
    class Catalogue
    {
        private array $items = [];

        public function stock(int $count): void
        {
            for ($id = 0; $id < $count; $id++) {
                $this->items[] = sprintf('item-%d costs %d cents', mt_rand(), mt_rand(1, 9999));
            }
        }

        public function sort(): void
        {
            usort($this->items, fn ($left, $right) => strnatcmp($left, $right));
        }

        public function bargains(): Generator
        {
            foreach ($this->items as $item) {
                if (preg_match('/costs \d{1,3} cents$/', $item)) {
                    yield htmlspecialchars($item);
                }
            }
        }
    }

    $catalogue = new Catalogue();
    $catalogue->stock(3000);
    $catalogue->sort();
    echo implode("\n", iterator_to_array($catalogue->bargains()));
---
apiVersion: v1
kind: Service
metadata:
  name: php-shop
spec:
  selector: {app: php-shop}
  ports: [{port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: php-shop
spec:
  selector:
    matchLabels: {app: php-shop}
  template:
    metadata:
      labels: {app: php-shop, app.kubernetes.io/version: "1.0"}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shop
          image: docker.io/library/php:8.4-cli
          command: [php, -q, -S, "0.0.0.0:8080", /app/index.php]
          volumeMounts: [{name: app, mountPath: /app}]
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {cpu: 250m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
        - name: client
          image: docker.io/library/php:8.4-cli
          command: [php, -r, 'for (;; usleep(50000)) @file_get_contents("http://127.0.0.1:8080");']
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {cpu: 50m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: app
          configMap: {name: php-shop}
