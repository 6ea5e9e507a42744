# Profiles shop.yaml's pods at a higher rate than the chart's default policy does.
apiVersion: kiln.dev/v1alpha1
kind: ProfilingPolicy
metadata:
  name: shop
spec:
  selector:
    matchLabels: {app: shop}
  frequency: 199
  podLabels: [app]
