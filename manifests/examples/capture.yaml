# Profiles shop.yaml's pods at 999 Hz, once. The selector in its status reads the result:
#
#   kubectl kiln top "$(kubectl get profilecapture shop -o jsonpath='{.status.selector}')"
apiVersion: kiln.dev/v1alpha1
kind: ProfileCapture
metadata:
  name: shop
spec:
  target: {kind: Deployment, name: shop}
  frequency: 999
  duration: 30s
