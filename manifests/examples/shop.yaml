# Something to profile: two pods that sort, search and hash, each on a small part of a core. They run the
# Perl that Debian's own image holds, so there is nothing to build.
#
#   kubectl apply -f manifests/examples/shop.yaml
#   kubectl kiln top deploy/shop
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  clusterIP: None
  selector: {app: shop}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop, app.kubernetes.io/version: "1.0"}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: shop
          image: docker.io/library/debian:bookworm-slim
          command:
            - perl
            - -e
            - |
              $0 = "shop";
              $SIG{TERM} = sub { exit };
              my @catalogue = map { sprintf "item-%d costs %d cents", rand 1e6, rand 1e4 } 1 .. 5000;
              while (1) {
                  my @listing = sort @catalogue;
                  my @bargains = grep { /costs \d{1,3} cents$/ } @listing;
                  my %basket = map { $_ => 1 } @listing[0 .. 999];
                  select undef, undef, undef, 0.03;
              }
          resources:
            requests: {cpu: 50m, memory: 16Mi}
            limits: {cpu: 250m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
